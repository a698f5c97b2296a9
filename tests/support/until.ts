import { setTimeout as sleep } from "node:timers/promises";

/** Polls until the check gives something truthy, and gives that. A check that throws is tried again too. */
export async function until<T>(check: () => T | Promise<T>, timeoutMs = 60_000): Promise<NonNullable<T>> {
  const deadline = Date.now() + timeoutMs;
  for (let cause: unknown; ; await sleep(25)) {
    try {
      const value = await check();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`Waited in vain for ${String(check)}`, { cause });
  }
}

/** Polls until the assertions pass. Past the deadline, their last failure is the test's. */
export async function eventually(assert: () => unknown, timeoutMs?: number): Promise<void> {
  await until(async () => (await assert(), true), timeoutMs).catch((error) => Promise.reject(error.cause));
}
