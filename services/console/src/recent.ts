import { setTimeout as sleep } from "node:timers/promises";

const REST_MS = 1000;

/**
 * Shares a slow reading among its callers. It is taken again when asked for, but rests for `restFactor` times as long
 * as it last took. A caller waits only `waitMs` for the new reading, and then gets the last. A failed one is undefined.
 */
export function recent<Value>(
  read: () => Promise<Value>,
  restFactor: number,
): (waitMs: number) => Promise<Value | undefined> {
  let last: Value | undefined;
  let reading: Promise<void> | undefined;
  let restUntil = 0;

  async function refresh(): Promise<void> {
    const began = Date.now();
    last = await read().catch(() => undefined);
    restUntil = Date.now() + Math.max(REST_MS, restFactor * (Date.now() - began));
    reading = undefined;
  }

  return async (waitMs) => {
    if (Date.now() >= restUntil) reading ??= refresh();
    if (reading) await Promise.race([reading, sleep(waitMs, undefined, { ref: false })]);
    return last;
  };
}
