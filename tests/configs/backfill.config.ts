import { archives, defineConfig, email, mailers, records, rule, sources } from "oncepost";

const { STRIPE_URL, GITHUB_URL, RESEND_ARCHIVE_URL, RESEND_BASE_URL, RULE_START } = process.env;
const orders = records.one(async (id) => ({ id, name: id, email: `${id}@example.com` }));
const notice = { key: (order) => [order.id], send: email({ to: (order) => order.email, template: "notice" }) };
const quick = { perSecond: 1000 };
const keyOf = (prefix: string) => (tenant) => `${prefix}_${tenant.name}`;
const stripe = sources.stripe();
const secretsOf = (name: string) => ({ stripe: `whsec_${name}`, watched: `whsec_${name}`, github: name });

export default defineConfig({
  sources: {
    stripe,
    watched: stripe,
    connect: sources.stripe({ secret: "whsec_stripe", shared: true }),
    github: sources.github(),
    resend: sources.resend({ secret: "whsec_cmVzZW5k", shared: true }),
  },
  backfill: {
    stripe: archives.stripe({ ...quick, baseUrl: STRIPE_URL, apiKey: keyOf("sk") }),
    watched: archives.stripe({ ...quick, baseUrl: STRIPE_URL, apiKey: keyOf("watched"), every: "200ms" }),
    connect: archives.stripe({ ...quick, baseUrl: STRIPE_URL, apiKey: "platform" }),
    github: archives.github({
      ...quick,
      baseUrl: GITHUB_URL,
      apiKey: (tenant) => (tenant.name === "north" ? "token" : undefined),
      hook: "repos/example/shop/hooks/1",
    }),
    resend: archives.resend({ ...quick, baseUrl: RESEND_ARCHIVE_URL, apiKey: "re_reader", webhookId: "hook" }),
  },
  tenants: {
    north: { secrets: secretsOf("north"), accounts: { connect: "acct_north" } },
    south: { secrets: secretsOf("south"), accounts: { connect: "acct_south", resend: "@south.example" } },
  },
  from: "orders@shop.example",
  mailers: { default: mailers.resend({ apiKey: "re_test", baseUrl: RESEND_BASE_URL }) },
  rules: [
    rule({
      name: "receipt",
      on: { stripe: ["paid"], watched: ["paid"], connect: ["paid"] },
      record: orders.by((event) => event.data.object.metadata.order_id),
      ...notice,
    }),
    rule({
      name: "thanks",
      on: { github: ["issues.opened"] },
      start: new Date(Number(RULE_START)),
      record: orders.by((event) => event.payload.sender.login),
      ...notice,
    }),
  ],
});
