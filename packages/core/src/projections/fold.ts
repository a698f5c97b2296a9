import type { BounceClass, Feedback } from "./feedback.js";

/** Raise it with any change to what the folds give. Rows of another version are folded afresh. */
export const FOLD_VERSION = 1;

/** Feedback as it is kept: with an identity, and without its address. */
export interface Fact extends Pick<Feedback, "kind" | "time" | "bounce"> {
  eventId: string;
  /** Its place among the facts of its event. */
  nth: number;
}

/** When each thing first happened, in Unix milliseconds. */
export interface Transport {
  acceptedAt?: number;
  delayedAt?: number;
  deliveredAt?: number;
  bouncedAt?: number;
  failedAt?: number;
  /** The most telling class among the bounces. */
  bounce?: BounceClass;
}

export interface Safety {
  complainedAt?: number;
  unsubscribedAt?: number;
  suppressedAt?: number;
}

export interface Engagement {
  opens?: number;
  clicks?: number;
  firstOpenedAt?: number;
  lastOpenedAt?: number;
  firstClickedAt?: number;
  lastClickedAt?: number;
}

/** Three independent views of one message to one recipient. What has not happened is absent. */
export interface Projection {
  transport: Transport;
  safety: Safety;
  engagement: Engagement;
}

export const NO_FEEDBACK: Projection = { transport: {}, safety: {}, engagement: {} };

export const TRANSPORT_STATES = ["accepted", "delayed", "delivered", "bounced", "failed"] as const;
export type TransportState = (typeof TRANSPORT_STATES)[number];

/** The same facts give the same projection, in any order and with any repeats. */
export function fold(facts: Iterable<Fact>): Projection {
  const seen = new Set<string>();
  let projection = NO_FEEDBACK;
  for (const fact of facts) {
    const id = `${fact.eventId}/${fact.nth}`;
    if (!seen.has(id)) projection = merge(projection, { ...NO_FEEDBACK, ...project(fact) });
    seen.add(id);
  }
  return projection;
}

/** The projection of two sets of facts that have none in common. */
export function merge(a: Projection, b: Projection): Projection {
  return {
    transport: combine(TRANSPORT, a.transport, b.transport),
    safety: combine(SAFETY, a.safety, b.safety),
    engagement: combine(ENGAGEMENT, a.engagement, b.engagement),
  };
}

/** The strongest fact, whenever it came. A bounce can follow a delivery, and outranks it unless it is soft. */
export function transportState(transport: Transport): TransportState | undefined {
  const { bounce, failedAt, deliveredAt, delayedAt, acceptedAt } = transport;
  if (bounce !== undefined && bounce !== "soft") return "bounced";
  if (failedAt !== undefined) return "failed";
  if (deliveredAt !== undefined) return "delivered";
  if (bounce !== undefined) return "bounced";
  if (delayedAt !== undefined) return "delayed";
  return acceptedAt === undefined ? undefined : "accepted";
}

function project({ kind, time, bounce }: Fact): Partial<Projection> {
  switch (kind) {
    case "sent":
      return { transport: { acceptedAt: time } };
    case "delayed":
      return { transport: { delayedAt: time } };
    case "delivered":
      return { transport: { deliveredAt: time } };
    case "bounced":
      return { transport: { bouncedAt: time, bounce: bounce ?? "undetermined" } };
    case "failed":
      return { transport: { failedAt: time } };
    case "complained":
      return { safety: { complainedAt: time } };
    case "unsubscribed":
      return { safety: { unsubscribedAt: time } };
    case "suppressed":
      // The provider took the message, and then did not send it.
      return { safety: { suppressedAt: time }, transport: { failedAt: time } };
    case "opened":
      return { engagement: { opens: 1, firstOpenedAt: time, lastOpenedAt: time } };
    case "clicked":
      return { engagement: { clicks: 1, firstClickedAt: time, lastClickedAt: time } };
  }
}

/** For each field, an associative and commutative way to make one value of two. */
type Joins<View> = {
  [Field in keyof Required<View>]: (a: Required<View>[Field], b: Required<View>[Field]) => View[Field];
};

const { min: first, max: last } = Math;
const sum = (a: number, b: number): number => a + b;
const TELLING: readonly BounceClass[] = ["undetermined", "soft", "policy", "address"];

const TRANSPORT: Joins<Transport> = {
  acceptedAt: first,
  delayedAt: first,
  deliveredAt: first,
  bouncedAt: first,
  failedAt: first,
  bounce: (a, b) => (TELLING.indexOf(a) > TELLING.indexOf(b) ? a : b),
};
const SAFETY: Joins<Safety> = { complainedAt: first, unsubscribedAt: first, suppressedAt: first };
const ENGAGEMENT: Joins<Engagement> = {
  opens: sum,
  clicks: sum,
  firstOpenedAt: first,
  lastOpenedAt: last,
  firstClickedAt: first,
  lastClickedAt: last,
};

function combine<View extends object>(joins: Joins<View>, a: View, b: View): View {
  const both = { ...a, ...b };
  for (const field in a) {
    if (field in b) both[field] = joins[field]((a as Required<View>)[field], (b as Required<View>)[field]) as never;
  }
  return both;
}
