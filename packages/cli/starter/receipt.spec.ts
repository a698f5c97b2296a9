// Run with: node --import oncepost/register --test receipt.spec.ts
import assert from "node:assert/strict";
import { test } from "node:test";
import { testRules } from "oncepost/testing";
import config from "./oncepost.config.js";

// The sample Stripe event names order 1001.
const order = { id: "1001", state: "paid", email: "buyer@example.com", name: "A Buyer", currency: "usd", total: 4200 };

test("a paid order gets one receipt, however many events tell of it", async () => {
  const rules = testRules(config);
  const records = { 1001: order };

  const first = await rules.deliver({ source: "stripe", type: "payment_intent.succeeded", records });
  assert.equal(first.mail.length, 1);
  assert.equal(first.mail[0]?.to.address, "buyer@example.com");
  assert.match(first.mail[0]?.text ?? "", /\$42\.00/);

  const second = await rules.deliver({ source: "stripe", type: "checkout.session.completed", records });
  assert.equal(second.decisions[0]?.outcome, "duplicate");
  assert.deepEqual(second.mail, []);
});

test("a canceled order gets none", async () => {
  const records = { 1001: { ...order, state: "canceled" } };
  const { decisions, mail } = await testRules(config).deliver({
    source: "stripe",
    type: "payment_intent.succeeded",
    records,
  });
  assert.equal(decisions[0]?.reason, "the order is canceled");
  assert.deepEqual(mail, []);
});
