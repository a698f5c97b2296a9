import {
  defineConfig,
  email,
  env,
  http,
  mailers,
  receivedByResend,
  records,
  replyToSender,
  rule,
  skip,
  sources,
  wait,
} from "oncepost";

interface Order {
  id: string;
  state: "pending" | "paid" | "canceled";
  customerId: string;
  email: string;
  name: string;
  currency: string;
  /** In Stripe's minor units. */
  total: number;
  items: { name: string; quantity: number }[];
}

const resend = { apiKey: env("RESEND_API_KEY"), baseUrl: process.env.RESEND_BASE_URL || undefined };

const orders = records.http<Order>({ base: env("SHOP_API_URL"), url: "/orders?ids={ids}" });

const receipt = rule({
  name: "receipt",
  on: { stripe: ["payment_intent.succeeded", "checkout.session.completed"] },
  record: orders.by((event) => event.data.object.metadata.order_id),
  when: (order) =>
    order.state === "pending" ? wait("not paid yet") : order.state === "paid" || skip(`the order is ${order.state}`),
  key: (order) => [order.id],
  send: email({ to: (order) => order.email, template: "receipt" }),
});

const ticket = rule({
  name: "ticket",
  on: { resend: ["email.received"] },
  record: receivedByResend(resend).by((event) => event.data.email_id),
  key: (mail) => [mail.id],
  send: [
    http({
      name: "ticket",
      url: env("SHOP_API_URL"),
      idempotencyKey: { window: "24h" },
      request: ({ id, from, subject, text, html, attachments }) => ({
        path: ["tickets"],
        body: { emailId: id, from, subject, text, html, attachments },
      }),
    }),
    email({ to: replyToSender(), template: "acknowledgement" }),
  ],
});

export default defineConfig({
  sources: {
    stripe: sources.stripe({ secret: env("STRIPE_WEBHOOK_SECRET") }),
    resend: sources.resend({ secret: env("RESEND_WEBHOOK_SECRET") }),
  },
  tenants: { shop: { from: "Example Shop <orders@shop.example>" } },
  mailers: { default: mailers.resend({ ...resend, batchSize: Number(process.env.RESEND_BATCH_SIZE || 100) }) },
  rules: [receipt, ticket],
});
