import { describeError } from "@oncepost/core/config/error";
import { backoff } from "@oncepost/core/duration";
import type { RateHint } from "@oncepost/core/effects/effect";
import { stringifyJson } from "@oncepost/core/json";
import { accept } from "@oncepost/runtime/store/operations";
import type { Operation } from "@oncepost/runtime/store/queue";
import {
  anyCheckDue,
  bodyInDoubt,
  claimRepeat,
  deferDoubt,
  lapsedAttempts,
  leaseDoubts,
  operationsInDoubt,
  type Doubt,
} from "@oncepost/runtime/store/unknown";
import type { Dispatcher, Route } from "./context.js";
import { follow } from "./outcomes.js";
import { recheck } from "./recheck.js";
import { newAttempt, send, takeTurn } from "./send.js";

const POLL_MS = 1000;
const MOST_AT_ONCE = 512;
/** So that a provider that hangs leaves room for the others. */
const MOST_PER_ACCOUNT = 128;
const TURN_MS = 2000;
/** After this, a look-up is no likelier to find the message, and the operation waits for feedback or an operator. */
const LOOK_UP_MS = 2 * 86_400_000;
const LOOK_UP_TIMEOUT_MS = 15_000;

type WithBody = Doubt & { body: string | null };

/** Turns lapsed leases into `unknown`, and settles `unknown` wherever that needs no blind resend. */
export function settleUnknown(dispatcher: Dispatcher): void {
  const { db, config, service } = dispatcher;
  const settling = new Set<Doubt>();
  service.loop("settle unknown", async () => {
    if (!(await anyCheckDue(db))) return POLL_MS;
    const lapse = {
      outcome: { kind: "unknown", reason: "its dispatcher did not report before the lease ran out" },
    } as const;
    await Promise.all(
      (await lapsedAttempts(db)).map(({ id, operationIds }) => {
        const operations = operationIds.map((id) => ({ id, failures: 0 }));
        return dispatcher.finish({
          ...follow(config, { id, requestId: id, checks: 0, operations }, lapse),
          checkInMs: 0,
        });
      }),
    );
    for (const doubt of await leaseDoubts(db, MOST_AT_ONCE - settling.size)) {
      const crowded = [...settling].filter(({ account }) => account === doubt.account).length >= MOST_PER_ACCOUNT;
      const work = crowded ? deferDoubt(db, doubt, POLL_MS) : settle(dispatcher, doubt);
      settling.add(doubt);
      dispatcher.detach(
        "settle an unknown request",
        work.finally(() => settling.delete(doubt)),
      );
    }
    return POLL_MS;
  });
}

async function settle(dispatcher: Dispatcher, leased: Doubt): Promise<void> {
  const { db, config } = dispatcher;
  const operations = await operationsInDoubt(db, leased);
  const open = operations.filter(({ state }) => state === "unknown");
  if (open.length === 0) return deferDoubt(db, leased, null);
  const route = dispatcher.route({ tenant: leased.tenant, rule: leased.rule, step: leased.step });
  if (!route || dispatcher.pauses.holds(route)) return deferDoubt(db, leased, backoff(1, 2 * TURN_MS, Infinity));

  const doubt = { ...leased, body: await bodyInDoubt(db, leased) };
  const obstacle = lastingObstacle(route, doubt, operations) ?? (await presentObstacle(dispatcher, route, open));
  if (!obstacle) return repeat(dispatcher, route, doubt, operations);
  if (obstacle === UNCHECKED) return deferDoubt(db, doubt, TURN_MS);

  const canLookUp =
    route.effect.lookUp && route.account === doubt.account && doubt.body !== null && doubt.ageMs < LOOK_UP_MS;
  const lookedUp = canLookUp ? `; ${await lookUp(dispatcher, route, doubt, open)}` : "";
  const hopeful = canLookUp || doubt.ageMs < route.effect.keyWindowMs;
  const inMs = backoff(doubt.checks + 1, config.retry.firstMs, config.retry.mostMs);
  await deferDoubt(
    db,
    doubt,
    hopeful ? inMs : null,
    `may have been accepted, and is not repeated: ${obstacle}${lookedUp}`,
  );
}

/** Why this request cannot be repeated safely, whatever its rule says. */
function lastingObstacle(
  { effect, account }: Route,
  doubt: WithBody,
  operations: readonly Operation[],
): string | undefined {
  if (account !== doubt.account) return "the provider account has changed";
  if (effect.keyWindowMs === 0) return "the provider takes no idempotency key";
  if (doubt.ageMs >= effect.keyWindowMs) return "its idempotency key has expired";
  if (doubt.body === null) return "its request is not stored";
  const standing = operations.filter(({ state }) => state === "unknown" || state === "accepted");
  return standing.length < doubt.operationIds.length
    ? "an operator has settled part of its batch as not sent"
    : undefined;
}

/** Its record's owner is down, so nothing can be said yet. */
const UNCHECKED = "unchecked";

async function presentObstacle(
  dispatcher: Dispatcher,
  route: Route,
  open: readonly Operation[],
): Promise<string | undefined> {
  const objection = (await recheck(dispatcher, route, open)).find(({ kind }) => kind !== "send");
  if (!objection) return undefined;
  if (objection.kind === "unavailable") return UNCHECKED;
  const why =
    "reason" in objection
      ? objection.reason
      : objection.kind === "later"
        ? "its time has moved"
        : "the address has changed";
  return `${open.length > 1 ? "part of its batch" : "it"} is no longer right to send (${why})`;
}

/** Sends the same bytes under the same key. */
async function repeat(
  dispatcher: Dispatcher,
  route: Route,
  doubt: WithBody,
  operations: readonly Operation[],
): Promise<void> {
  if (!(await takeTurn(dispatcher, route, Date.now() + TURN_MS))) return deferDoubt(dispatcher.db, doubt, TURN_MS);
  const { requestId, idempotencyKey, format, checks } = doubt;
  const inOrder = doubt.operationIds.map((id) => operations.find((one) => one.id === id)!);
  const attempt = newAttempt(route, {
    requestId,
    idempotencyKey,
    format,
    body: doubt.body!,
    checks,
    operations: inOrder,
  });
  await send(dispatcher, route, attempt, () => claimRepeat(dispatcher.db, doubt, attempt, dispatcher.restore.guard));
}

/** Accepts what the provider says that it has, and gives words for the rest. */
async function lookUp(
  { db, metrics }: Dispatcher,
  { effect, limiter }: Route,
  doubt: WithBody,
  open: readonly Operation[],
): Promise<string> {
  const pace = async (): Promise<void> => {
    if (!(await limiter.acquire(Date.now() + TURN_MS))) throw new Error("the account's rate limit left no room");
    limiter.release();
  };
  const learn = (rate: RateHint): void => limiter.learnRate(rate);
  try {
    const { format, firstAt: since } = doubt;
    const operationIds = open.map(({ id }) => id);
    const signal = AbortSignal.timeout(LOOK_UP_TIMEOUT_MS);
    const found = await effect.lookUp!({ format, body: doubt.body!, operationIds, since, signal, pace, learn });
    const acceptances = found
      .filter(({ operationId }) => open.some(({ id }) => id === operationId))
      .map(({ operationId: id, providerId, result }) => ({
        id,
        providerId,
        result: result === undefined ? undefined : stringifyJson(result),
        reason: "found by a look-up at the provider",
      }));
    await db.transaction((tx) => accept(tx, acceptances));
    metrics.operations.inc({ state: "accepted" }, acceptances.length);
    return "a look-up has not found it, which proves nothing";
  } catch (error) {
    return `a look-up failed: ${describeError(error)}`;
  }
}
