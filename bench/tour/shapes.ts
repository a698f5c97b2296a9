// The shop's own job, in shapes that the benchmark's traffic does not have.
import { randomBytes } from "node:crypto";
import { stripeEvent, stripeRequest } from "../harness/webhooks.ts";
import type { Leg } from "./leg.ts";
import { tenantSecret } from "./variant.ts";

const PAID = "payment_intent.succeeded";

export async function bodies(leg: Leg): Promise<void> {
  const count = Math.ceil(leg.few / 4);
  const line = (): object => ({
    id: `li_${randomBytes(12).toString("hex")}`,
    description: "A teapot, in blue",
    amount: 4200,
    tax: 0.125,
  });
  await leg.start();
  await leg.compare(`${count} receipts, by KB in each body`, 100, (kilobytes) => {
    const lines = Array.from({ length: (kilobytes * 1000) / JSON.stringify(line()).length }, line);
    return leg.receipts(count, (order) => stripeRequest(stripeEvent(order, PAID, { lines })));
  });
}

export async function hotResource(leg: Leg): Promise<void> {
  await leg.start();
  for (const [what, changes] of [["many resources", {}] as const, ["one resource", { id: "pi_hot" }] as const]) {
    await leg.compare(`Receipts about ${what}`, 2 * leg.few, (count) =>
      leg.receipts(count, (order) => stripeRequest(stripeEvent(order, PAID, changes))),
    );
  }
}

export function tenants(leg: Leg): Promise<void> {
  return byConfig(leg, "tenants", 1000, (order, size) => {
    const index = (order * 7919) % size;
    return stripeRequest(stripeEvent(order), `t${index}`, tenantSecret(index));
  });
}

export function rules(leg: Leg): Promise<void> {
  return byConfig(leg, "rules", 20, (order) => stripeRequest(stripeEvent(order, "charge.succeeded")));
}

/** The same number of receipts, under a config of two sizes. */
async function byConfig(
  leg: Leg,
  part: "tenants" | "rules",
  small: number,
  request: (order: number, size: number) => Buffer,
): Promise<void> {
  const count = 5 * leg.few;
  const measure = async (size: number): Promise<{ start: number; receipts: number }> => {
    const start = await leg.start({ [part]: size });
    await leg.receipts(leg.few, (order) => request(order, size));
    return { start, receipts: await leg.receipts(count, (order) => request(order, size)) };
  };
  await leg.start(); // The first start also makes the tables and topics.
  const [before, after] = [await measure(small), await measure(10 * small)];
  leg.note(`Start-up, by ${part}`, small, before.start, after.start);
  leg.note(`${count} receipts, by ${part}`, small, before.receipts, after.receipts);
}
