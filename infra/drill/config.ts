import { defineConfig, email, env, mailers, records, rule, skip, sources, wait } from "@oncepost/core/index";
import type { Order } from "../fakes/shop.js";
import { MAILER_TIMEOUT_MS, SECRETS } from "./terms.js";

const orders = records.http<Order>({ base: env("DRILL_SHOP_URL"), url: "/orders?tenant={tenant}&ids={ids}" });

// A stated rate makes the dispatchers share it through Redis.
const limits = { timeout: `${MAILER_TIMEOUT_MS}ms`, perSecond: 2000 } as const;
const keyed = mailers.resend({ ...limits, apiKey: "re_drill", baseUrl: process.env.DRILL_KEYED_URL });
const keyless = mailers.ses({
  ...limits,
  region: "eu-west-1",
  accessKeyId: "drill",
  secretAccessKey: "drill",
  baseUrl: process.env.DRILL_KEYLESS_URL,
});

export default defineConfig({
  sources: { stripe: sources.stripe(), resend: sources.resend() },
  from: "orders@shop.example",
  tenants: {
    keyed: { secrets: { stripe: SECRETS.keyed, resend: SECRETS.keyed }, mailers: { default: keyed } },
    keyless: { secrets: { stripe: SECRETS.keyless }, mailers: { default: keyless } },
  },
  templates: "../../drill/templates",
  retry: { attempts: 100, first: "100ms", most: "1s" },
  rules: [
    rule({
      name: "receipt",
      on: { stripe: ["payment_intent.succeeded", "checkout.session.completed"] },
      record: orders.by((event) => event.data.object.metadata.order_id),
      when(order, event) {
        if (event.data.object.poison) throw new Error("The rule cannot cope with this event.");
        return order.state === "pending" ? wait("not paid yet") : order.state === "paid" || skip(order.state);
      },
      key: (order) => [order.id],
      send: email({ to: (order) => order.email, template: "receipt" }),
    }),
  ],
});
