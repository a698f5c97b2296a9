// The shop's own job, in shapes that the benchmark's traffic does not have.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { flood, floodInParts } from "../harness/load.ts";
import { numbers } from "../harness/orders.ts";
import { drained, now } from "../harness/time.ts";
import { stripeEvent, stripeRequest } from "../harness/webhooks.ts";
import type { Leg } from "./leg.ts";
import { tenantSecret } from "./variant.ts";

const PAID = "payment_intent.succeeded";
const PAUSE_HOLDS_MS = 2000;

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

/** As when a pause ends, or everyone's reminders fall due. */
export async function accounts(leg: Leg): Promise<void> {
  const { trial } = leg;
  const pause = { kind: "rule", name: "receipt", reason: "benchmark" } as const;
  await leg.compare("20 receipts for each, due at once, by tenants with their own account", leg.few, async (size) => {
    await leg.start({ tenants: size, ownAccounts: true });
    await trial.api.pause(pause);
    await sleep(PAUSE_HOLDS_MS);
    const request = (order: number): Buffer =>
      stripeRequest(stripeEvent(order), `t${order % size}`, tenantSecret(order % size));
    await floodInParts(trial.ports.ingress, trial.orders(20 * size), (part) => numbers(part).map(request));
    await trial.caughtUp("events");
    await drained("events parked", () => trial.storage.number("select count(*) from oncepost.parked"));
    const startedAt = now();
    await trial.api.resume(pause);
    const { lastAt } = await trial.served();
    await trial.settled();
    return lastAt - startedAt;
  });
}

export async function recipients(leg: Leg): Promise<void> {
  const { trial } = leg;
  const mail = async (events: number, each: number): Promise<number> => {
    const requests = Array.from({ length: events }, () => {
      const { first } = trial.orders(each);
      const event = stripeEvent(first, "members", { metadata: { order_id: `${first}-${each}` } });
      return stripeRequest(event, "club", tenantSecret("club"));
    });
    const { startedAt } = await flood(trial.ports.ingress, requests);
    const { lastAt } = await trial.served();
    await trial.settled();
    return lastAt - startedAt;
  };
  await leg.start({ club: true });
  await leg.compare("One event, by its recipients", 5 * leg.few, (count) => mail(1, count));
  await leg.compare(`Events with ${5 * leg.few} recipients each`, 10, (count) => mail(count, 5 * leg.few));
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
