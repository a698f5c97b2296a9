import { randomUUID } from "node:crypto";
import { describeError } from "@oncepost/core/config/error";
import type { Reply } from "@oncepost/core/effects/effect";
import type { Attempt } from "@oncepost/runtime/store/attempts";
import { suppressRecipient } from "@oncepost/runtime/store/suppressions";
import type { Dispatcher, Route } from "./context.js";
import { follow } from "./outcomes.js";
import { traceCall } from "./spans.js";

/** A lease outlasts its call by this much, which is also how long after its claim a call may still start. */
const LEASE_MARGIN_MS = 5000;

type Request = Pick<Attempt, "format" | "body" | "idempotencyKey" | "operations" | "checks"> & { requestId?: string };

export function newAttempt({ tenant, effect, account }: Route, request: Request): Attempt {
  // The id begins with the time, so that attempts are indexed in the order that they are written.
  const time = Date.now().toString(16).padStart(12, "0");
  const id = `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
  const leaseMs = effect.timeoutMs + LEASE_MARGIN_MS;
  const { requestId = id, format, body, idempotencyKey, operations, checks } = request;
  const { provider } = effect;
  return {
    id,
    requestId,
    format,
    body,
    idempotencyKey,
    operations,
    checks,
    tenant: tenant.name,
    provider,
    account,
    leaseMs,
  };
}

/** Acquires the limiter for a send. False at the deadline, or if a pause has come meanwhile. */
export async function takeTurn({ pauses }: Dispatcher, route: Route, deadline: number): Promise<boolean> {
  if (!(await route.limiter.acquire(deadline))) return false;
  if (!pauses.holds(route)) return true;
  route.limiter.release();
  return false;
}

export function sendFirst(dispatcher: Dispatcher, route: Route, attempt: Attempt): Promise<void> {
  return send(dispatcher, route, attempt, () => dispatcher.claim(attempt));
}

/** Claims, calls and records. The caller has acquired the limiter, and this releases it. */
export async function send(
  dispatcher: Dispatcher,
  route: Route,
  attempt: Attempt,
  claim: () => Promise<boolean>,
): Promise<void> {
  const began = performance.now();
  let called: Reply | undefined;
  let reply: Reply | undefined;
  try {
    if (await claim()) {
      dispatcher.restore.witness = attempt.id;
      if (performance.now() - began < LEASE_MARGIN_MS) called = await traced(dispatcher, route, attempt);
      reply = called ?? notSent("too late");
    }
  } catch (error) {
    // The claim may have committed all the same, and we know that nothing was sent.
    reply = notSent(describeError(error));
  }
  route.limiter.release(called);
  if (reply) await record(dispatcher, route, attempt, reply);
  else dispatcher.wake(route.lane);
}

function notSent(cause: string): Reply {
  return {
    outcome: {
      kind: "retry",
      reason: `not sent, as its claim was not confirmed: ${cause}`,
      limited: true,
      afterMs: 100,
    },
  };
}

function traced(dispatcher: Dispatcher, route: Route, attempt: Attempt): Promise<Reply> {
  const { tracing } = dispatcher.service;
  if (!tracing) return call(dispatcher, route, attempt);
  return traceCall(tracing, route.lane, attempt, () => call(dispatcher, route, attempt));
}

async function call({ metrics }: Dispatcher, { effect }: Route, attempt: Attempt): Promise<Reply> {
  const { format, body, idempotencyKey, operations } = attempt;
  const timeout = new AbortController();
  const began = performance.now();
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise<Reply>((resolve, reject) => {
      timer = setTimeout(() => {
        timeout.abort(new Error(`no answer within ${effect.timeoutMs / 1000} s`));
        // The effect has a moment to say how far it got. One that ignores the signal is left behind.
        timer = setTimeout(reject, 1000, timeout.signal.reason);
      }, effect.timeoutMs);
      const operationIds = operations.map(({ id }) => id);
      effect.send({ format, body, idempotencyKey, operationIds, signal: timeout.signal }).then(resolve, reject);
    });
  } catch (error) {
    return { outcome: { kind: "unknown", reason: describeError(error) } };
  } finally {
    clearTimeout(timer);
    metrics.calls.observe({ provider: effect.provider }, (performance.now() - began) / 1000);
  }
}

async function record(dispatcher: Dispatcher, route: Route, attempt: Attempt, reply: Reply): Promise<void> {
  const { service, pauses, metrics } = dispatcher;
  const { outcome } = reply;
  const now = Date.now();
  const finish = follow(dispatcher.config, attempt, reply);
  const pausing = pauses.hear(route, outcome);
  if (pausing) dispatcher.detach("record a pause", pausing);
  const later = outcome.kind === "accepted" ? route.rule.steps.filter(({ after }) => after === route.step.name) : [];
  // An acceptance that nothing waits for can take its time, if a repeat under its key would bring it back after a crash.
  const unhurried = outcome.kind === "accepted" && later.length === 0 && route.effect.keyWindowMs > 0;
  // The provider's answer exists nowhere else, so it waits for Postgres.
  await service.persist("record an attempt", () =>
    unhurried ? dispatcher.finishSoon(finish) : dispatcher.finish(finish),
  );

  const [setback] = finish.setbacks;
  if (outcome.kind === "fail" && outcome.suppress && setback?.state === "failed") {
    await suppressRecipient(dispatcher.db, setback.id, "the provider refuses this address");
  }
  if (setback?.state === "retrying") dispatcher.wake(route.lane, setback.retryInMs);
  for (const { name } of later) dispatcher.wake({ ...route.lane, step: name });

  metrics.attempts.inc({ provider: attempt.provider, outcome: outcome.kind });
  metrics.operations.inc({ state: setback?.state ?? "accepted" }, attempt.operations.length);
  for (const { wantedAt } of outcome.kind === "accepted" ? attempt.operations : []) {
    if (wantedAt) metrics.delay.observe(Math.max(0, now - wantedAt) / 1000);
  }
  const { tenant, rule, step } = route.lane;
  const line = {
    attempt: attempt.id,
    tenant,
    rule,
    step,
    operations: attempt.operations.length,
    outcome: outcome.kind,
  };
  service.log[outcome.kind === "accepted" ? "info" : "warn"](line, "attempt");
}
