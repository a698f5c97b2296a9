// The config under which tests/fixtures were made. Its names are in them, and nothing in it depends on their age.
import { defineConfig, email, mailers, records, rule, sources, wait } from "oncepost";

const { RESEND_BASE_URL, SMTP_PORT, UPGRADED } = process.env;

const orders = records.one(async (id) => ({ id, name: id, email: `${id}@example.com` }));
const ordered = (name: string, mailer = "default") =>
  rule({
    name,
    on: { stripe: [name] },
    record: orders.by((event) => event.data.object.metadata.order_id),
    when({ id }) {
      if (id === "dead" && !UPGRADED) throw new Error("the order has no total");
      return id === "parked" && !UPGRADED ? wait("not paid yet") : true;
    },
    key: (order) => [order.id],
    send: email({ to: (order) => order.email, template: "notice", mailer }),
  });

export default defineConfig({
  sources: {
    stripe: sources.stripe({ secret: "whsec_c2hvcA==" }),
    resend: sources.resend({ secret: "whsec_c2hvcA==" }),
  },
  tenants: { shop: { from: "orders@shop.example" } },
  mailers: {
    default: mailers.resend({ apiKey: "re_test", baseUrl: RESEND_BASE_URL }),
    smtp: mailers.smtp({ host: "127.0.0.1", port: Number(SMTP_PORT) }),
  },
  retry: { first: "20ms", most: "50ms" },
  retention: "forever",
  reconcile: false,
  rules: [ordered("receipt"), ordered("held"), ordered("keyless", "smtp")],
});
