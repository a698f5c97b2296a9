import type { Config } from "@oncepost/core/config/config";
import { backoff } from "@oncepost/core/duration";
import type { Outcome, Reply } from "@oncepost/core/effects/effect";
import { stringifyJson } from "@oncepost/core/json";
import type { Attempt, Finish, Setback } from "@oncepost/runtime/store/attempts";

type Refused = Exclude<Outcome, { kind: "accepted" }>;
type Ended = Pick<Attempt, "id" | "requestId" | "checks"> & { operations: { id: string; failures: number }[] };

/** The state machine's moves out of `sending`. */
export function follow({ retry }: Config, attempt: Ended, { outcome, answer }: Reply): Finish {
  const common = { attemptId: attempt.id, outcome: outcome.kind, answer };
  if (outcome.kind === "accepted") {
    const result = outcome.result === undefined ? undefined : stringifyJson(outcome.result);
    const accepted = attempt.operations.map(({ id }, index) => ({
      id,
      providerId: outcome.ids[index] ?? null,
      result,
    }));
    return { ...common, reason: undefined, checkInMs: undefined, accepted, setbacks: [] };
  }

  // Unknown is sticky: whatever a repeat is told says nothing about the attempt before it.
  const repeats = attempt.id !== attempt.requestId;
  if (outcome.kind === "unknown" || repeats) {
    const reason =
      outcome.kind === "unknown"
        ? outcome.reason
        : `an earlier attempt may have been accepted; its repeat got: ${outcome.reason}`;
    const askedMs = outcome.kind === "fail" ? 0 : (outcome.afterMs ?? 0);
    const checkInMs = Math.max(askedMs, backoff(attempt.checks + 1, retry.firstMs, retry.mostMs));
    const setbacks = attempt.operations.map(({ id }): Setback => ({ id, state: "unknown", reason }));
    return { ...common, reason: outcome.reason, checkInMs, accepted: [], setbacks };
  }

  // One jitter for the whole request keeps a batch together.
  const failures = 1 + Math.min(...attempt.operations.map((one) => one.failures));
  const pauseMs = backoff(failures, retry.firstMs, retry.mostMs);
  const setbacks = attempt.operations.map(({ id, failures }) => ({
    id,
    ...notAccepted(outcome, attempt.operations.length, failures + 1 >= retry.attempts, pauseMs),
  }));
  return { ...common, reason: outcome.reason, checkInMs: undefined, accepted: [], setbacks };
}

function notAccepted(
  outcome: Exclude<Refused, { kind: "unknown" }>,
  batch: number,
  lastAttempt: boolean,
  pauseMs: number,
): Omit<Setback, "id"> {
  const { reason } = outcome;
  switch (outcome.kind) {
    case "pause":
      return { state: "retrying", reason, retryInMs: 0 };
    case "retry":
      if (outcome.limited) return { state: "retrying", reason, retryInMs: outcome.afterMs ?? 0 };
      if (lastAttempt) return { state: "failed", reason: `attempts used up: ${reason}`, spendsAttempt: true };
      return { state: "retrying", reason, spendsAttempt: true, retryInMs: Math.max(outcome.afterMs ?? 0, pauseMs) };
    case "fail":
      if (batch === 1) return { state: "failed", reason, spendsAttempt: true };
      // Halving the batch finds the message at fault, and costs the others nothing.
      return {
        state: "retrying",
        reason: `its batch was refused: ${reason}`,
        retryInMs: 0,
        batchLimit: Math.ceil(batch / 2),
      };
  }
}
