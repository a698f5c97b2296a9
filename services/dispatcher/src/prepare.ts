import { chunks, groupBy, obtain } from "@oncepost/core/collections";
import { describeError } from "@oncepost/core/config/error";
import { backoff } from "@oncepost/core/duration";
import { addressHash, mailboxOf } from "@oncepost/core/effects/address";
import { idempotencyKey } from "@oncepost/core/identity";
import { parseJson } from "@oncepost/core/json";
import { graceMs } from "@oncepost/core/rules/decide";
import type { Rendered } from "@oncepost/core/rules/step";
import type { Attempt } from "@oncepost/runtime/store/attempts";
import { earlierResults, overCap, type Amendment } from "@oncepost/runtime/store/operations";
import type { Reserved } from "@oncepost/runtime/store/queue";
import type { Dispatcher, Route } from "./context.js";
import { recheck, type Recheck } from "./recheck.js";
import { newAttempt } from "./send.js";

/** How long a step's own async work, such as fetching attachments, may take. */
const RENDER_MS = 8000;

interface Ready extends Rendered {
  operation: Reserved;
}

export interface Prepared {
  attempts: Attempt[];
  /** For the operations that are not going out now. */
  amendments: Amendment[];
  /** Nothing could be checked, as the records' owner is down. */
  unavailable: boolean;
  /** How many operations like these a request takes, on average. Undefined when none was rendered. */
  perRequest: number | undefined;
}

/** Checks reserved operations, renders those that are still right to send, and freezes them into requests. */
export async function prepare(dispatcher: Dispatcher, route: Route, reserved: Reserved[]): Promise<Prepared> {
  const { db } = dispatcher;
  const { step } = route;
  const waiting = reserved.filter(isWaiting);
  const children = waiting.filter(({ hasParent }) => hasParent).map(({ id }) => id);
  const [rechecks, results, capped] = await Promise.all([
    recheck(dispatcher, route, waiting),
    children.length > 0 ? earlierResults(db, children) : [],
    step.cap &&
      overCap(
        db,
        waiting.map(({ id }) => id),
        step.cap,
      ),
  ]);
  const steps = new Map<string, Record<string, unknown>>();
  for (const { id, step, result } of results) obtain(steps, id, () => ({}))[step] = parseJson(result ?? "null");

  const ready: Ready[] = [];
  const amendments: Amendment[] = reserved.filter((one) => !isWaiting(one)).map((seen) => ({ id: seen.id, seen }));
  const holdBack = (seen: Reserved, why: Exclude<Recheck, { kind: "send" }>): void =>
    void amendments.push({ id: seen.id, seen, ...amendment(dispatcher, route, seen, why) });
  const rendering: Promise<unknown>[] = [];
  waiting.forEach((operation, index) => {
    const { id } = operation;
    const checked = rechecks[index]!;
    if (checked.kind !== "send") return holdBack(operation, checked);
    if (capped?.has(id))
      return holdBack(operation, { kind: "hindered", reason: "over the cap on replies to one address" });
    const take = (rendered: Rendered): unknown => ready.push({ operation, ...rendered });
    const retry = (error: unknown): void => holdBack(operation, { kind: "error", reason: describeError(error) });
    try {
      const rendered = step.render({
        ...checked.subject,
        operationId: id,
        target: checked.planned.target,
        steps: steps.get(id) ?? {},
      });
      if (rendered instanceof Promise) rendering.push(inTime(rendered).then(take, retry));
      else take(rendered);
    } catch (error) {
      holdBack(operation, { kind: "fault", reason: describeError(error) });
    }
  });
  await Promise.all(rendering);

  const bySize = [...groupBy(ready, (one) => requestSize(route, one))];
  const requests = bySize.flatMap(([size, group]) => chunks(group, size));
  const attempts = requests.flatMap((request) => {
    try {
      return [freeze(route, request)];
    } catch (error) {
      for (const { operation } of request) holdBack(operation, { kind: "fault", reason: describeError(error) });
      return [];
    }
  });
  return {
    attempts,
    amendments,
    unavailable: rechecks.length > 0 && rechecks.every(({ kind }) => kind === "unavailable"),
    perRequest:
      Math.round(ready.length / bySize.reduce((sum, [size, { length }]) => sum + length / size, 0)) || undefined,
  };
}

function inTime(rendering: Promise<Rendered>): Promise<Rendered> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(reject, RENDER_MS, new Error(`it was not rendered within ${RENDER_MS / 1000} s`));
    void rendering.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

function isWaiting({ state }: Reserved): boolean {
  return state === "pending" || state === "retrying";
}

function amendment(
  { installation, config }: Dispatcher,
  { rule, step }: Route,
  operation: Reserved,
  why: Exclude<Recheck, { kind: "send" }>,
): Omit<Amendment, "id" | "seen"> {
  switch (why.kind) {
    case "skip":
      return { state: "skipped", reason: `no longer true: ${why.reason}`, askAgain: "duplicates" };
    case "superseded":
      return { state: "skipped", reason: why.reason, askAgain: "all" };
    case "fault":
      return { state: "failed", reason: why.reason, spendsAttempt: true };
    case "hindered":
      return { state: "skipped", reason: why.reason };
    case "wait": {
      const waitedMs = Date.now() - (operation.waitingSince ?? Date.now());
      const leftMs = graceMs(rule) - waitedMs;
      if (leftMs <= 0) return { state: "skipped", reason: `gave up waiting: ${why.reason}`, askAgain: "duplicates" };
      return { reason: `waiting: ${why.reason}`, waiting: true, inMs: Math.min(500 + waitedMs, 30_000, leftMs) };
    }
    case "unavailable":
      return { reason: why.reason, inMs: backoff(1, 2000, 2000) };
    case "error": {
      const failures = operation.failures + 1;
      const inMs = backoff(failures, config.retry.firstMs, config.retry.mostMs);
      return {
        state: failures >= config.retry.attempts ? "failed" : "retrying",
        reason: why.reason,
        spendsAttempt: true,
        inMs,
      };
    }
    case "readdressed": {
      const mailboxHash = step.cap && addressHash(installation, mailboxOf(why.address));
      return { address: { text: why.address, hash: addressHash(installation, why.address), mailboxHash }, inMs: 10 };
    }
    case "later":
      return { postponed: why, reason: "put off, as its record gives a later time", inMs: why.dueAt - Date.now() };
  }
}

/** Operations that are due together share a request where the provider takes a batch whole. */
function requestSize({ effect }: Route, { message, operation }: Ready): number {
  return effect.batchable?.(message) === false ? 1 : Math.min(effect.batchSize, operation.batchLimit ?? Infinity);
}

function freeze(route: Route, request: readonly Ready[]): Attempt {
  const operations = request.map(
    ({ operation: { id, renders, failures, wantedAt, trace }, template, templateVersion }) => ({
      id,
      renders,
      failures,
      mailer: route.step.mailer,
      template,
      templateVersion,
      wantedAt,
      trace,
    }),
  );
  const { format, body } = route.effect.freeze(request.map(({ message }) => message));
  return newAttempt(route, { format, body, idempotencyKey: idempotencyKey(operations), operations, checks: 0 });
}
