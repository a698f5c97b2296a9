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
export async function drained(what: string, left: () => Promise<number>, everyMs = 50): Promise<void> {
  let [last, changedAt] = [NaN, now()];
  for (let count = await left(); count > 0; count = await left()) {
    if (count !== last) [last, changedAt] = [count, now()];
    if (now() - changedAt > PATIENCE_MS) throw new Error(`stuck with ${count} ${what}`);
    await sleep(everyMs);
  }
}
