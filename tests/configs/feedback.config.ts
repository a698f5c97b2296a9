import { defineConfig, email, mailers, records, rule, sources } from "oncepost";

const { RESEND_BASE_URL, SMTP_PORT, RECONCILE_AFTER, ANALYSTS } = process.env;
const secretOf = (name: string) => `whsec_${Buffer.from(`the secret of ${name}`).toString("base64")}`;

// An id is a mailbox, and what follows a dot tells that mailbox's orders apart.
const orders = records.one(async (id) => ({ id, name: id, email: `${id.split(".")[0]}@example.com` }));
const mail = (options = {}) => email({ to: (order) => order.email, template: "notice", ...options });
const ordered = (name: string, options = {}) =>
  rule({
    name,
    on: { stripe: [name] },
    record: orders.by((event) => event.data.object.metadata.order_id),
    key: (order) => [order.id, order.email],
    send: mail(),
    ...options,
  });
const tenant = (name: string) => ({
  from: `"${name} <b>" <${name}@shop.example>`,
  secrets: { stripe: `whsec_${name}`, resend: secretOf(name) },
  mailers: { default: mailers.resend({ apiKey: `re_${name}`, baseUrl: RESEND_BASE_URL }) },
});

export default defineConfig({
  sources: {
    stripe: sources.stripe(),
    resend: sources.resend(),
    pool: sources.resend({ secret: secretOf("pool"), shared: true }),
  },
  tenants: { north: tenant("north"), south: tenant("south") },
  mailers: { smtp: mailers.smtp({ host: "127.0.0.1", port: Number(SMTP_PORT) }) },
  retry: { first: "50ms", most: "200ms" },
  unsubscribe: {
    url: "https://hooks.shop.example/",
    secret: "a secret that is long enough",
    categories: ["news", "tips"],
  },
  reconcile: { after: RECONCILE_AFTER as never },
  analysts: ANALYSTS ? { format: "json" } : undefined,
  rules: [
    ordered("receipt"),
    ordered("news", { category: "news" }),
    ordered("tips", { category: "tips" }),
    ordered("keyless", { send: mail({ mailer: "smtp" }) }),
    // Each event is a new fact to it, so only the engine stands between it and a loop.
    rule({
      name: "alarm",
      feedback: true,
      on: { resend: ["email.delivery_delayed"], pool: ["email.delivery_delayed"], oncepost: ["failed"] },
      record: orders.by((event) => event.feedback?.recordId),
      key: (_, event) => [event.id],
      send: mail({ to: (order) => `staff-${order.email}` }),
    }),
  ],
});
