import { hash } from "node:crypto";
import { signDelivery, sources } from "@oncepost/core/index";
import { requestBytes } from "./load.ts";
import { numbers, orderId, type Orders } from "./orders.ts";

export const SECRETS = {
  STRIPE_WEBHOOK_SECRET: "whsec_bench",
  RESEND_WEBHOOK_SECRET: `whsec_${btoa("the benchmark's signing key")}`,
  RESEND_API_KEY: "re_bench",
};

const stripe = sources.stripe({ secret: SECRETS.STRIPE_WEBHOOK_SECRET });

/** Looks as random as Stripe's own, since ids in order would flatter every index. */
function stripeId(prefix: string, seed: string | number): string {
  return `${prefix}_${hash("md5", `${prefix}${seed}`).slice(0, 24)}`;
}

/** About 1.3 KB. `changes` replaces fields of its object. */
export function stripeEvent(order: number, type = "payment_intent.succeeded", changes: object = {}): object {
  const kind = type.slice(0, type.lastIndexOf("."));
  const id = stripeId(kind === "payment_intent" ? "pi" : "cs", order);
  const created = Math.floor(Date.now() / 1000);
  const address = { city: "Springfield", country: "US", line1: `${order} Main Street`, line2: null, state: "OR" };
  const object = {
    id,
    object: kind,
    amount: 4200,
    amount_capturable: 0,
    amount_details: { tip: {} },
    amount_received: 4200,
    application: null,
    application_fee_amount: null,
    automatic_payment_methods: { enabled: true },
    canceled_at: null,
    cancellation_reason: null,
    capture_method: "automatic",
    client_secret: stripeId(`${id}_secret`, order),
    confirmation_method: "automatic",
    created,
    currency: "usd",
    customer: stripeId("cus", order),
    description: `Order ${orderId(order)}`,
    last_payment_error: null,
    latest_charge: stripeId("ch", order),
    livemode: false,
    metadata: { order_id: orderId(order) },
    next_action: null,
    payment_method: stripeId("pm", order),
    payment_method_options: { card: { installments: null, network: null, request_three_d_secure: "automatic" } },
    payment_method_types: ["card"],
    receipt_email: null,
    shipping: { address, name: "Ada Example" },
    status: "succeeded",
    ...changes,
  };
  return {
    id: stripeId("evt", `${type}${order}`),
    object: "event",
    api_version: "2025-09-30.clover",
    created,
    data: { object },
    livemode: false,
    pending_webhooks: 1,
    request: { id: stripeId("req", order), idempotency_key: null },
    type,
  };
}

export function stripeRequest(event: object, tenant = "shop", secret?: string): Buffer {
  return requestBytes(signDelivery(stripe, { secret, body: JSON.stringify(event), url: `/hooks/${tenant}/stripe` }));
}

/** One event for each order. */
export function payments(orders: Orders): Buffer[] {
  return numbers(orders).map((order) => stripeRequest(stripeEvent(order)));
}

/**
 * The shop's day: an event for each order, a second about the same fact for a fifth, and a tenth delivered twice.
 * Repeats follow at many distances, so that some race the first and others come after its email.
 */
export function traffic(orders: Orders): Buffer[] {
  const placed = payments(orders).flatMap((request, index) => {
    const order = orders.first + index;
    const later = index + ((index * 7919) % 2003);
    const all = [{ at: index, request }];
    if (index % 5 === 0)
      all.push({ at: later, request: stripeRequest(stripeEvent(order, "checkout.session.completed")) });
    if (index % 10 === 3) all.push({ at: later, request });
    return all;
  });
  return placed.sort((a, b) => a.at - b.at).map(({ request }) => request);
}
