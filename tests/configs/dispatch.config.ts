import { defineConfig, email, http, mailers, receivedByResend, records, replyToSender, rule, sources } from "oncepost";

/** Each tenant's mailer, as `[provider, options]`, and its shop's URL. */
const accounts = JSON.parse(process.env.TENANTS);

const orders = records.http({ base: (tenant) => tenant.settings.shop, url: "/orders?ids={ids}" });
const inbound = receivedByResend((tenant) => ({ apiKey: "key", baseUrl: tenant.settings.mail }));

const forOrder = (name: string, options = {}) =>
  rule({
    name,
    on: { stripe: [name] },
    record: orders.by((event) => event.data.object.metadata.order_id),
    when: (order) => order.state === "paid",
    key: (order) => [order.id],
    send: email({ to: (order) => order.email, template: "notice", ...options }),
  });

const forMail = (name: string, options = {}) =>
  rule({
    name,
    on: { stripe: [name] },
    record: inbound.by((event) => event.data.object.metadata.order_id),
    key: (mail) => [mail.id],
    send: [
      http({
        name: "ticket",
        url: (tenant) => `${tenant.settings.shop}/tickets`,
        request: (mail, _, { operationId }) => ({ body: { from: mail.from, reference: operationId } }),
        timeout: "3s",
        ...options,
      }),
      email({ to: replyToSender({ cap: { count: 2, per: "1h" } }), template: "answer" }),
    ],
  });

export default defineConfig({
  sources: { stripe: sources.stripe() },
  from: "orders@shop.example",
  tenants: Object.fromEntries(
    Object.entries(accounts).map(([name, { provider, options, shop }]) => [
      name,
      {
        secrets: { stripe: `whsec_${name}` },
        mailers: { default: mailers[provider](options) },
        settings: { shop, mail: options.baseUrl },
      },
    ]),
  ),
  allowRecipients: ["@example.com"],
  retry: { attempts: 3, first: "50ms", most: "200ms" },
  rules: [
    forOrder("receipt"),
    forOrder("reminder", { at: "3d", expires: "5d" }),
    forOrder("team", { to: (order) => order.team }),
    forOrder("counted", { to: (order) => (console.log("listed"), order.team) }),
    forOrder("invoice", { attachments: [{ filename: "invoice.txt", content: "42" }] }),
    forMail("keyed", { idempotencyKey: { window: "24h" } }),
    forMail("searched", {
      lookUp: async ({ get, operationId }) => (await get({ query: { reference: operationId } }))[0],
    }),
  ],
});
