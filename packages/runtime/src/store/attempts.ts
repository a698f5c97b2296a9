import type { Frozen, Outcome } from "@oncepost/core/effects/effect";
import type { Database, Queryable } from "./database.js";
import { accept, type Acceptance } from "./operations.js";
import { putBack } from "./queue.js";
import { sql } from "./sql.js";
import { bool, byId, int, nth, text, unnest, uuid } from "./unnest.js";

/** One call to a provider. */
export interface Attempt extends Frozen {
  id: string;
  /** Its own id, unless it repeats an earlier attempt's request. */
  requestId: string;
  tenant: string;
  provider: string;
  account: string;
  idempotencyKey: string;
  leaseMs: number;
  /** How often we have tried to settle this request. */
  checks: number;
  /** In the order of the request's messages, and as they stood before it was frozen. */
  operations: {
    id: string;
    renders: number;
    failures: number;
    mailer?: string;
    template?: string;
    templateVersion?: string;
    /** For metrics and spans. */
    wantedAt?: number | null;
    trace?: string | null;
  }[];
}

/** Fails a claim's transaction, in one statement, where nothing may be sent. */
export type Guard = (tx: Queryable) => Promise<void>;

const MOVED_ON = "Some operations have moved on";

/**
 * Commits attempts and their frozen requests, and says of each whether it may be sent. One whose operations have
 * moved on since they were reserved, such as a batch of which one was canceled, is dropped whole.
 */
export async function claim(db: Database, attempts: readonly Attempt[], guard: Guard): Promise<boolean[]> {
  const dropped = new Set<Attempt>();
  for (let left = attempts; left.length > 0; left = attempts.filter((one) => !dropped.has(one))) {
    const wanted = byId(left.flatMap((attempt) => attempt.operations.map((of) => ({ id: of.id, of, attempt }))));
    try {
      await db.transaction((tx) => Promise.all([guard(tx), markSending(tx, wanted), insertAttempts(tx, left)]), {
        routine: true,
        atOnce: true,
      });
      break;
    } catch (error) {
      const { message, detail } = error as Error & { detail: string };
      if (message !== MOVED_ON) throw error;
      for (const nth of detail.split(",")) dropped.add(wanted[Number(nth) - 1]!.attempt);
    }
  }
  if (dropped.size > 0)
    await putBack(
      db,
      [...dropped].flatMap(({ operations }) => operations),
    ).catch(() => undefined);
  return attempts.map((attempt) => !dropped.has(attempt));
}

interface Wanted {
  id: string;
  of: Attempt["operations"][number];
  attempt: Attempt;
}

/** Refuses, with their places in the list, if some of the operations have moved on. */
async function markSending(tx: Queryable, wanted: readonly Wanted[]): Promise<void> {
  await tx.query(sql`
    with claimed as (
      update oncepost.operations o
      set state = 'sending', reason = null, renders = o.renders + 1, updated_at = now(),
        request_id = given.attempt_id, attempt_ids = o.attempt_ids || given.attempt_id,
        mailer = given.mailer, template = given.template, template_version = given.template_version
      from ${unnest(wanted, {
        id: uuid((w) => w.id),
        renders: int((w) => w.of.renders),
        attempt_id: uuid((w) => w.attempt.id),
        mailer: text((w) => w.of.mailer),
        template: text((w) => w.of.template),
        template_version: text((w) => w.of.templateVersion),
        nth,
      })}
      where o.id = given.id and o.renders = given.renders and o.state in ('pending', 'retrying')
      returning o.id, given.nth
    ), dequeued as (
      delete from oncepost.queue where operation_id = any(array(select id from claimed))
    )
    select oncepost.refuse(${MOVED_ON}, string_agg(nth::text, ','))
    from (select generate_series(1, ${wanted.length}::bigint) as nth except select nth from claimed) as missed
    having count(*) > 0`);
}

export async function insertAttempts(tx: Queryable, attempts: readonly Attempt[]): Promise<void> {
  await tx.query(sql`
    insert into oncepost.attempts (id, request_id, tenant, provider, account, idempotency_key, operation_ids, format,
      body, checks, check_at)
    select id, request_id, tenant, provider, account, idempotency_key, string_to_array(operation_ids, ',')::uuid[], format,
      body, checks, now() + lease * interval '1 ms'
    from ${unnest(attempts, {
      id: uuid((a) => a.id),
      request_id: uuid((a) => a.requestId),
      tenant: text((a) => a.tenant),
      provider: text((a) => a.provider),
      account: text((a) => a.account),
      idempotency_key: text((a) => a.idempotencyKey),
      operation_ids: text((a) => a.operations.map(({ id }) => id).join(",")),
      format: text((a) => a.format),
      body: text((a) => (a.id === a.requestId ? a.body : null)),
      checks: int((a) => a.checks),
      lease: int((a) => a.leaseMs),
    })}`);
}

/** Where an attempt that was not accepted leaves one of its operations. */
export interface Setback {
  id: string;
  state: "retrying" | "failed" | "unknown";
  reason: string;
  spendsAttempt?: boolean;
  retryInMs?: number;
  batchLimit?: number;
}

/** The end of an attempt, and what follows from it. */
export interface Finish {
  attemptId: string;
  outcome: Outcome["kind"];
  reason: string | undefined;
  answer: string | undefined;
  /** When to try to settle it, if its request is still unknown. */
  checkInMs: number | undefined;
  accepted: Acceptance[];
  setbacks: Setback[];
}

/** Safe to repeat. Starts all its statements at once. */
export async function finish(tx: Queryable, finishes: readonly Finish[]): Promise<void> {
  await Promise.all([
    accept(
      tx,
      finishes.flatMap(({ accepted }) => accepted),
    ),
    setBack(
      tx,
      finishes.flatMap(({ attemptId, setbacks }) => setbacks.map((one) => ({ ...one, attemptId }))),
    ),
    tx.query(sql`
      update oncepost.attempts a
      set finished_at = now(), outcome = given.outcome, reason = left(given.reason, 2000), answer = left(given.answer, 2000),
        check_at = now() + given.check_in * interval '1 ms'
      from ${unnest(finishes, {
        id: uuid((f) => f.attemptId),
        outcome: text((f) => f.outcome),
        reason: text((f) => f.reason),
        answer: text((f) => f.answer),
        check_in: int((f) => f.checkInMs),
      })}
      where a.id = given.id and (a.finished_at is null or given.outcome = 'accepted')`),
  ]);
}

/** Applies only while this very attempt is the one in flight, so that a stale worker cannot overwrite a newer result. */
async function setBack(tx: Queryable, setbacks: readonly (Setback & { attemptId: string })[]): Promise<void> {
  if (setbacks.length === 0) return;
  await tx.query(sql`
    with moved as (
      update oncepost.operations o
      set state = given.state, reason = left(given.reason, 2000), failures = o.failures + given.spends::int,
        batch_limit = coalesce(given.batch_limit, o.batch_limit), updated_at = now(),
        request_id = case when given.state = 'unknown' then o.request_id end
      from ${unnest(byId(setbacks), {
        id: uuid((s) => s.id),
        attempt_id: uuid((s) => s.attemptId),
        state: text((s) => s.state),
        reason: text((s) => s.reason),
        spends: bool((s) => s.spendsAttempt ?? false),
        retry_in: int((s) => s.retryInMs),
        batch_limit: int((s) => s.batchLimit),
      })}
      where o.id = given.id and o.state = 'sending' and o.attempt_ids[cardinality(o.attempt_ids)] = given.attempt_id
      returning o.id, o.tenant, o.rule, o.step, o.state, given.retry_in
    )
    insert into oncepost.queue (operation_id, tenant, rule, step, due_at)
    select id, tenant, rule, step, now() + retry_in * interval '1 ms' from moved where state = 'retrying'
    on conflict (operation_id) do update set due_at = excluded.due_at, reserved_until = default`);
}
