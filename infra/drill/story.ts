import type { Random } from "./random.js";
import type { TenantName } from "./terms.js";

/** Events about an order's payment. They share a resource, so their order is promised. */
export const PAYMENT = ["created", "paid", "updated", "breaksRule"] as const;
/** `checkout` is a second event for the same fact, under another resource. The last two are not events at all. */
const OTHERS = ["checkout", "notJson", "notAvro"] as const;
/** In the order in which they happen. */
export const FEEDBACK = ["sent", "delayed", "delivered", "bounced", "opened", "clicked", "complained"] as const;
const TRAITS = ["keyless", "late", "canceled", "checkoutAfterMail", "oddText", "probe"] as const;

export const BEFORE_MAIL = [...PAYMENT, ...OTHERS];
export const PARTS = [...BEFORE_MAIL, ...FEEDBACK];
export type Part = (typeof PARTS)[number];
export type FeedbackPart = (typeof FEEDBACK)[number];
type Feature = Part | (typeof TRAITS)[number];

/** All that is to happen to one order, a bit for each feature, so that a long run's books stay small. */
export type Story = number;

const BITS = Object.fromEntries([...PARTS, ...TRAITS].map((name, index) => [name, 1 << index]));

export function story(...features: (Feature | false)[]): Story {
  return features.reduce((bits, feature) => (feature ? bits | BITS[feature]! : bits), 0);
}

export function has(story: Story, feature: Feature): boolean {
  return (story & BITS[feature]!) !== 0;
}

export function tenantOf(story: Story): TenantName {
  return has(story, "keyless") ? "keyless" : "keyed";
}

export function ordinaryStory(random: Random): Story {
  const sometimes = (percent: number, feature: Feature): Feature | false => random.percent(percent) && feature;
  const order = story(
    "paid",
    sometimes(60, "created"),
    sometimes(40, "updated"),
    sometimes(20, "checkout") || sometimes(20, "checkoutAfterMail"),
    sometimes(12, "keyless"),
    sometimes(5, "late"),
    sometimes(5, "canceled"),
  );
  // Feedback settles an unknown send, so half the mail gets none, and has to do without.
  if (has(order, "keyless") || has(order, "canceled") || random.percent(50)) return order;
  const fate = random.percent(10)
    ? story("bounced")
    : story("delivered", sometimes(60, "opened"), sometimes(25, "clicked"), sometimes(5, "complained"));
  return order | fate | story(sometimes(60, "sent"), sometimes(20, "delayed"));
}

/** Each of these orders is due its mail all the same. */
export const POISONED = (["breaksRule", "notJson", "notAvro", "oddText"] as const).map((poison) =>
  story("paid", "updated", poison),
);
