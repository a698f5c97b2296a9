import { defineConfig, email, http, records, rule } from "oncepost";
import pipeline from "./pipeline.config.js";

const orders = records.http({ base: (tenant) => tenant.settings.shop, url: "/orders?ids={ids}" });
const record = orders.by((event) => event.data.object.metadata.order_id);
const mail = (options = {}) => email({ to: (order) => order.email, template: "notice", ...options });
const byOrder = { record, key: (order) => [order.id] };

export default defineConfig({
  ...pipeline,
  rules: [
    ...pipeline.rules,
    // Throws, and so makes a dead letter, until the order is mended.
    rule({
      name: "fragile",
      on: { stripe: ["fragile"] },
      ...byOrder,
      when(order) {
        if (order.broken) throw new Error(`order ${order.id} of ${order.email} has no total`);
        return true;
      },
      send: mail(),
    }),
    rule({
      name: "edition",
      on: { stripe: ["edition"] },
      record,
      key: (order) => [order.id, order.edition],
      send: mail(),
    }),
    rule({ name: "by-address", on: { stripe: ["by_address"] }, record, key: (order) => [order.email], send: mail() }),
    rule({ name: "pausable", on: { stripe: ["pausable"] }, ...byOrder, send: mail() }),
    rule({ name: "batched", on: { stripe: ["batched"] }, ...byOrder, send: mail() }),
    rule({ name: "later", on: { stripe: ["later"] }, ...byOrder, send: mail({ at: "1d" }) }),
    rule({
      name: "ticket",
      on: { stripe: ["ticket"] },
      ...byOrder,
      send: [
        http({
          url: (tenant) => `${tenant.settings.shop}/tickets`,
          request: (order) => ({ body: { from: order.email } }),
          at: (order) => new Date(order.held ? "2100-01-01" : 0),
        }),
        mail(),
      ],
    }),
  ],
});
