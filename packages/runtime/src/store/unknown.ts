import type { Frozen } from "@oncepost/core/effects/effect";
import { insertAttempts, type Attempt, type Guard } from "./attempts.js";
import type { Database, Queryable } from "./database.js";
import { operationColumns, toOperation, type Lane, type Operation, type OperationRow } from "./queue.js";
import { sql } from "./sql.js";

/** The latest attempt of a request that may have been accepted. */
export interface Doubt extends Lane, Pick<Frozen, "format"> {
  attemptId: string;
  requestId: string;
  account: string;
  idempotencyKey: string;
  operationIds: string[];
  firstAt: Date;
  /** By the database's clock, since the first attempt began. */
  ageMs: number;
  /** Tries at settling it, this one included. */
  checks: number;
}

/** Whether any attempt has lapsed, or any doubt is due. One short statement, since mostly none is. */
export async function anyCheckDue(db: Queryable): Promise<boolean> {
  const [row] = await db.query<{ due: boolean | null }>(
    sql`select min(check_at) <= now() as due from oncepost.attempts`,
  );
  return row!.due === true;
}

/** Open attempts whose dispatcher has died or frozen. */
export function lapsedAttempts(db: Queryable): Promise<{ id: string; operationIds: string[] }[]> {
  return db.query(sql`
    select id, operation_ids as "operationIds" from oncepost.attempts
    where check_at <= now() and finished_at is null limit 1000`);
}

/** Leases the doubts that are due for another try at settling them. */
export function leaseDoubts(db: Database, most: number): Promise<Doubt[]> {
  const statement = sql`
    with leased as (
      update oncepost.attempts a set check_at = now() + interval '20 s'
      from (
        select id from oncepost.attempts where check_at <= now() and finished_at is not null
        order by check_at limit ${most} for update skip locked
      ) as due
      where a.id = due.id
      returning a.id, a.request_id, a.checks + 1 as checks
    )
    select leased.id as "attemptId", leased.checks, r.id as "requestId", r.account, r.idempotency_key as "idempotencyKey",
      r.operation_ids as "operationIds", r.format, r.started_at as "firstAt",
      date_part('epoch', now() - r.started_at) * 1000 as "ageMs", o.tenant, o.rule, o.step
    from leased
    join oncepost.attempts r on r.id = leased.request_id
    join oncepost.operations o on o.id = r.operation_ids[1]`;
  return db.transaction((tx) => tx.query<Doubt>(statement), { routine: true, durable: false, atOnce: true });
}

/** Null once erased from. It is not leased with its doubt, as in an outage most of those are only put off. */
export async function bodyInDoubt(db: Queryable, { requestId }: Doubt): Promise<string | null> {
  const [row] = await db.query<{ body: string | null }>(
    sql`select body from oncepost.attempts where id = ${requestId}`,
  );
  return row!.body;
}

/** The operations that still stand on this request. One that an operator has sent anew is not among them. */
export async function operationsInDoubt(db: Queryable, doubt: Doubt): Promise<Operation[]> {
  const rows = await db.query<OperationRow>(sql`
    select ${operationColumns(sql`true`)} from oncepost.operations o left join oncepost.events e on e.id = o.event_id
    where o.id = any(${doubt.operationIds}::uuid[]) and o.request_id = ${doubt.requestId}`);
  return rows.map(toOperation);
}

/** Sets when to look at a doubt again, or leaves it to an operator, and says on its operations why it stands. Without a reason, no try was made. */
export async function deferDoubt(db: Queryable, doubt: Doubt, inMs: number | null, reason?: string): Promise<void> {
  await db.query(sql`
    with explained as (
      update oncepost.operations set reason = ${reason}::text
      where id = any(${doubt.operationIds}::uuid[]) and request_id = ${doubt.requestId} and state = 'unknown'
        and reason <> ${reason}::text
    )
    update oncepost.attempts set check_at = now() + ${inMs}::float8 * interval '1 ms',
      checks = checks + ${Number(reason !== undefined)}::integer
    where id = ${doubt.attemptId} and check_at is not null`);
}

/** Commits a repeat of the request, unless someone else has, or one of its operations was settled as not sent. */
export function claimRepeat(db: Database, doubt: Doubt, attempt: Attempt, guard: Guard): Promise<boolean> {
  return db.transaction(async (tx) => {
    await guard(tx);
    const operations = await tx.query<{ inDoubt: boolean; accepted: boolean }>(sql`
      select state = 'unknown' and request_id = ${doubt.requestId} as "inDoubt",
        state = 'accepted' and request_id = ${doubt.requestId} as accepted
      from oncepost.operations where id = any(${doubt.operationIds}::uuid[]) order by id for update`);
    if (!operations.every((one) => one.inDoubt || one.accepted) || !operations.some((one) => one.inDoubt)) return false;
    const handedOver = await tx.query(sql`
      update oncepost.attempts set check_at = null where id = ${doubt.attemptId} and check_at is not null returning id`);
    if (handedOver.length === 0) return false;
    await Promise.all([
      insertAttempts(tx, [attempt]),
      tx.query(sql`
        update oncepost.operations set state = 'sending', attempt_ids = attempt_ids || ${attempt.id}::uuid, updated_at = now()
        where id = any(${doubt.operationIds}::uuid[]) and state = 'unknown'`),
    ]);
    return true;
  });
}
