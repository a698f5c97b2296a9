import { setTimeout as sleep } from "node:timers/promises";
import { describeError } from "@oncepost/core/config/error";

/** How long the drill waits for anything before it gives up. */
export const PATIENCE_MS = 90_000;

/** Polls until the condition holds. One that throws has not held yet. */
export async function waitUntil(
  what: string,
  signal: AbortSignal,
  holds: () => boolean | Promise<boolean>,
  everyMs = 100,
): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    signal.throwIfAborted();
    let cause = "";
    try {
      if (await holds()) return;
    } catch (error) {
      cause = ` (${describeError(error)})`;
    }
    if (Date.now() > deadline) throw new Error(`Waited ${PATIENCE_MS / 1000} s in vain until ${what}${cause}.`);
    await sleep(everyMs);
  }
}
