import type { Order } from "@oncepost/infra/fakes/shop";
import { email, env, mailers, records, rule, type ConfigOptions, type Mailer, type TenantOptions } from "oncepost";
import shop from "../../examples/shop/oncepost.config.ts";
import { PROVIDERS } from "../../tests/support/providers.ts";
import { numbers, orderId, orderOf } from "../harness/orders.ts";
import { tenantSecret, type Variant } from "./variant.ts";

const variant: Variant = JSON.parse(process.env.BENCH_VARIANT ?? "{}");
const from = "Example Shop <orders@shop.example>";
const apiKey = "bench";

const MAILERS: Record<string, (baseUrl: string) => Mailer> = {
  resend: (baseUrl) => mailers.resend({ apiKey, baseUrl }),
  // Its default, the provider's own limit, would be all that is measured.
  mailblastr: (baseUrl) => mailers.mailblastr({ apiKey, baseUrl, perSecond: 100_000 }),
  postmark: (baseUrl) => mailers.postmark({ apiKey, baseUrl }),
  sendgrid: (baseUrl) => mailers.sendgrid({ apiKey, baseUrl }),
  mailgun: (baseUrl) => mailers.mailgun({ apiKey, baseUrl, domain: "mg.example" }),
  ses: (baseUrl) => mailers.ses({ region: "eu-west-1", accessKeyId: apiKey, secretAccessKey: apiKey, baseUrl }),
  smtp: (url) => mailers.smtp({ host: "127.0.0.1", port: Number(new URL(url).port) }),
};

const tenants: Record<string, TenantOptions> = { shop: { from, secrets: { resend: env("RESEND_WEBHOOK_SECRET") } } };
for (let index = 0; index < (variant.tenants ?? 0); index++) {
  tenants[`t${index}`] = { from, secrets: { stripe: tenantSecret(index) } };
  if (variant.ownAccounts)
    tenants[`t${index}`]!.mailers = {
      default: mailers.resend({ apiKey: `t${index}`, baseUrl: process.env.RESEND_BASE_URL }),
    };
}
// The tally expects each recipient's own order in the subject.
const templates = { receipt: { subject: "Your receipt for order {{ recipient.id }}, friend" } };
if (variant.club) tenants.club = { from, secrets: { stripe: tenantSecret("club") }, templates };
for (const [name, url] of Object.entries(variant.mailers ?? {})) {
  tenants[name] = { from, secrets: { stripe: tenantSecret(name) }, mailers: { default: MAILERS[name]!(url) } };
}

const sources: ConfigOptions["sources"] = { ...shop.sources, resend: { ...shop.sources.resend, secret: undefined } };
for (const [name, secret] of Object.entries(variant.secrets ?? {})) {
  sources[`x-${name}`] = PROVIDERS[name]!.source(secret, async () => new Response(variant.amazonKey));
}

const orders = records.http<Order>({
  base: env("SHOP_API_URL"),
  url: "/orders?ids={ids}",
  headers: (tenant) => ({ "x-shop": tenant.name }),
});

function receipt(name: string, type: string, suits: (order: Order) => boolean): ConfigOptions["rules"][number] {
  return rule({
    name,
    on: { stripe: [type] },
    record: orders.by((event) => event.data.object.metadata.order_id),
    when: suits,
    key: (order) => [order.id],
    send: email({ to: (order) => order.email, template: "receipt" }),
  });
}

/** The id `FIRST-COUNT` stands for the customers of those orders. */
function membersOf(id: string): { id: string; address: string }[] {
  const [first = 0, count = 0] = id.split("-").map(Number);
  return numbers({ first, count }).map((order) => ({ id: orderId(order), address: `${orderId(order)}@example.com` }));
}

const { rules: shares = 0, retention } = variant;
const rules = [
  receipt("receipt", "payment_intent.succeeded", (order) => order.state === "paid"),
  rule({
    name: "members",
    on: { stripe: ["members"] },
    record: orders.by((event) => event.data.object.metadata.order_id),
    key: (order) => [order.id],
    send: email({ to: (order) => membersOf(order.id), template: "receipt" }),
  }),
  ...Array.from({ length: shares }, (_, index) =>
    receipt(`share-${index}`, "charge.succeeded", (order) => orderOf(order.email) % shares === index),
  ),
];

export default { ...shop, sources, tenants, rules, retention, templates: "../../examples/shop/templates" };
