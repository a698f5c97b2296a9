import { defineConfig, email, env, mailers, records, rule, skip, sources, wait } from "oncepost";

const orders = records.http({ base: (tenant) => tenant.settings.shop, url: "/orders?ids={ids}" });
const order = orders.by((event) => event.data.object.metadata.order_id);
const mail = (template: string, options = {}) => email({ to: (order) => order.email, template, ...options });
const paid = (order) =>
  order.state === "pending" ? wait("not paid yet") : order.state === "paid" || skip(order.state);
const tenant = (name: string) => ({
  from: `${name}@shop.example`,
  secrets: { stripe: `whsec_${name}`, resend: `whsec_${btoa(name)}` },
  settings: { shop: process.env[`${name.toUpperCase()}_SHOP_URL`] },
});

export default defineConfig({
  sources: { stripe: sources.stripe(), resend: sources.resend() },
  tenants: { north: tenant("north"), south: tenant("south") },
  mailers: {
    default: mailers.resend({ apiKey: "re_test", baseUrl: process.env.RESEND_BASE_URL, timeout: "2s" }),
    smtp: mailers.smtp({ host: "127.0.0.1", port: Number(env("SMTP_PORT").value()) }),
  },
  retry: { first: "50ms", most: "200ms" },
  retired: process.env.RETIRED?.split(","),
  rules: [
    // What a deploy changes.
    rule({
      name: process.env.WELCOME_NAME ?? "welcome",
      formerly: process.env.WELCOME_FORMERLY,
      on: { stripe: ["welcome"] },
      record: order,
      key: (order) => [order.id],
      send: process.env.WELCOME_TIPS
        ? [mail("notice"), mail("notice", { name: "tips", to: "tips@example.com" })]
        : mail("notice"),
    }),
    rule({
      name: "receipt",
      on: { stripe: ["payment_intent.succeeded", "checkout.session.completed"] },
      record: order,
      when: paid,
      key: (order) => [order.id],
      send: mail("notice"),
    }),
    rule({
      name: "hasty",
      on: { stripe: ["hasty"] },
      record: order,
      when: paid,
      key: (order) => [order.id],
      send: mail("notice"),
      grace: "500ms",
    }),
    rule({
      name: "refund",
      on: { stripe: ["refund.created"] },
      record: order,
      key: (order, event) => [order.id, event.data.object.refund_id],
      send: mail("notice"),
    }),
    rule({
      name: "shipping",
      on: { stripe: ["shipping.*"] },
      record: order,
      when: (_, event) => !event.late || skip("a newer update came first"),
      key: (order, event) => [order.id, event.type],
      send: mail("notice"),
    }),
    // Due when the record says so, which lets a test hold an operation back and change the record meanwhile.
    rule({
      name: "reminder",
      on: { stripe: ["reminder"] },
      record: order,
      when: (order, event) => paid(order) === true && event.data.object.slot === order.slot,
      key: (order) => [order.id],
      send: mail("notice", { at: (order) => new Date(order.held ? "2100-01-01" : 0) }),
    }),
    rule({
      name: "clocked",
      on: { stripe: ["clocked"] },
      record: order,
      key: (order) => [order.id],
      send: mail("notice", { at: () => new Date(Date.now() + 200) }),
    }),
    rule({
      name: "party",
      on: { stripe: ["party"] },
      record: order,
      key: (order) => [order.id],
      send: mail("notice", { to: (order) => order.guests }),
    }),
    rule({
      name: "attached",
      on: { stripe: ["attached"] },
      record: order,
      key: (order) => [order.id],
      send: mail("notice", { attachments: (order) => (order.storeHangs ? new Promise(() => {}) : []) }),
    }),
    rule({
      name: "by-smtp",
      on: { stripe: ["by_smtp"] },
      record: order,
      key: (order) => [order.id],
      send: mail("notice", { mailer: "smtp" }),
    }),
    rule({
      name: "trial",
      on: { stripe: ["trial"] },
      record: order,
      key: (order) => [order.id],
      send: mail("notice"),
      shadow: true,
    }),
    rule({
      name: "recent",
      on: { stripe: ["recent"] },
      record: order,
      key: (order) => [order.id],
      send: mail("notice"),
      start: new Date("2026-01-01T00:00:00Z"),
    }),
  ],
});
