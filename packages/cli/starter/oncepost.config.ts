import { defineConfig, email, env, mailers, rule, skip, sources, wait } from "oncepost";
import { orders } from "./orders.js";

const receipt = rule({
  name: "receipt",
  // Stripe tells of one payment in both events, and may deliver each of them more than once.
  on: { stripe: ["payment_intent.succeeded", "checkout.session.completed"] },
  record: orders.by((event) => event.data.object.metadata.order_id),
  when(order) {
    if (order.state === "pending") return wait("not paid yet");
    return order.state === "paid" || skip(`the order is ${order.state}`);
  },
  // The business fact: each order gets one receipt, for good.
  key: (order) => [order.id],
  send: email({ to: (order) => order.email, template: "receipt" }),
});

export default defineConfig({
  // Webhooks go to /hooks/{tenant}/{source}, so here to /hooks/shop/stripe.
  tenants: { shop: { from: "Example Shop <orders@shop.example>" } },
  sources: { stripe: sources.stripe({ secret: env("STRIPE_WEBHOOK_SECRET") }) },
  // `oncepost dev` catches all mail in its mailbox, and needs no key.
  mailers: { default: mailers.resend({ apiKey: env("RESEND_API_KEY") }) },
  rules: [receipt],
});
