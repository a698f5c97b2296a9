import type { Delivered } from "../fakes/post-office.js";
import type { Books } from "./books.js";
import { has, tenantOf, type FeedbackPart, type Part } from "./story.js";
import type { TenantName } from "./terms.js";

/** One event, as its provider posts it. */
export interface Webhook {
  order: number;
  part: Part;
  id: string;
  tenant: TenantName;
  source: "stripe" | "resend";
  body: string;
}

/** Each with how many seconds after the order's start it happened. */
const STRIPE: Partial<Record<Part, [type: string, second: number]>> = {
  created: ["payment_intent.created", 0],
  breaksRule: ["payment_intent.succeeded", 1],
  paid: ["payment_intent.succeeded", 1],
  checkout: ["checkout.session.completed", 1],
  updated: ["payment_intent.amount_capturable_updated", 2],
};

/** JSON that Postgres would refuse or alter. */
const ODD_TEXT = '"\\u0000 \\ud800","huge":1e1000000';

/** `resource` is the id of the order's payment. */
export function businessWebhook(books: Books, order: number, part: Part, resource: string): Webhook {
  const [story, orderId, id] = [books.stories[order]!, books.id(order), books.id(order, part)];
  const webhook = { order, part, id, tenant: tenantOf(story), source: "stripe" } as const;
  if (!STRIPE[part]) return { ...webhook, body: `{"id":"${id}","cut short` };
  const [type, second] = STRIPE[part];
  const object = {
    id: part === "checkout" ? `cs_${orderId}` : resource,
    amount: 4200,
    currency: "usd",
    metadata: { order_id: orderId },
    poison: part === "breaksRule" || undefined,
    description: "Teapot",
  };
  const created = Math.floor(Date.now() / 1000) + second - 10;
  const body = JSON.stringify({ id, object: "event", type, created, data: { object } });
  return { ...webhook, body: has(story, "oddText") ? body.replace('"Teapot"', ODD_TEXT) : body };
}

export function feedbackWebhook(books: Books, order: number, part: FeedbackPart, mail: Delivered): Webhook {
  const body = JSON.stringify({
    type: `email.${part === "delayed" ? "delivery_delayed" : part}`,
    created_at: new Date(books.timeOf(order, part)),
    data: {
      email_id: mail.id,
      to: [mail.recipient],
      tags: { op_id: mail.operationId },
      bounce: part === "bounced" ? { type: "Permanent", subType: "General", message: "No such user" } : undefined,
    },
  });
  return { order, part, id: books.id(order, part), tenant: "keyed", source: "resend", body };
}
