import { setTimeout as sleep } from "node:timers/promises";

/** Milliseconds on a clock that all processes share. */
export function now(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = now();
  await work();
  return now() - start;
}

export function perSecond(count: number, milliseconds: number): number {
  return (count / milliseconds) * 1000;
}

/** How long anything may go without progress before its run is void. */
export const PATIENCE_MS = 60_000;

/** Polls until nothing is left. Gives up when the number has stood still for too long. */
export async function drained(what: string, left: () => Promise<number>): Promise<void> {
  const startedAt = now();
  let [last, changedAt] = [NaN, startedAt];
  for (let count = await left(); count > 0; count = await left()) {
    if (count !== last) [last, changedAt] = [count, now()];
    if (now() - changedAt > PATIENCE_MS) throw new Error(`stuck with ${count} ${what}`);
    // Often enough to time a short wait, and seldom enough not to slow a long one.
    await sleep(Math.min(100, 2 + (now() - startedAt) / 50));
  }
}
