import { defineConfig, email, records, rule, skip } from "oncepost";
import pipeline from "./pipeline.config.js";

const orders = records.http({ base: (tenant) => tenant.settings.shop, url: "/orders?ids={ids}" });

export default defineConfig({
  ...pipeline,
  rules: [
    rule({
      name: "receipt",
      on: { stripe: ["payment_intent.succeeded"] },
      record: orders.by((event) => event.data.object.metadata.order_id),
      when(order) {
        if (order.fault) throw new Error(order.fault);
        return order.state === "paid" || skip(`the order is ${order.state}`);
      },
      key: (order) => [order.id],
      send: email({ to: (order) => order.email, template: "letter" }),
    }),
  ],
});
