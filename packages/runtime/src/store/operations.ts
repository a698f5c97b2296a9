import { BEHIND, fresh } from "@oncepost/core/rules/decide";
import type { StoredEvent } from "@oncepost/core/rules/event";
import type { Queryable } from "./database.js";
import { EVENT_COLUMNS } from "./events.js";
import { park } from "./parked.js";
import { dequeue, putBack, type Operation, type PutBack } from "./queue.js";
import { sql } from "./sql.js";
import { bool, byId, int, nth, text, time, unnest, uuid } from "./unnest.js";

/** What the check before sending made of an operation that is not going out now. */
export interface Amendment extends PutBack {
  /** As it was reserved. If it has moved on since, nothing changes. */
  seen: Pick<Operation, "renders" | "event">;
  /** Undefined leaves it waiting. */
  state?: "retrying" | "failed" | "skipped";
  reason?: string;
  spendsAttempt?: boolean;
  /** The record has another address by now. */
  address?: { text: string; hash: string; mailboxHash: string | undefined };
  /** The record has changed, and gives a later time. */
  postponed?: { dueAt: number; timedBy: string | undefined };
  /** Which events may yet call for mail once it is skipped: those taken for its duplicates, or its own as well. */
  askAgain?: "duplicates" | "all";
}

export async function amendUnsent(tx: Queryable, amendments: readonly Amendment[]): Promise<void> {
  const ids = amendments.map(({ id }) => id);
  const [, changed] = await Promise.all([
    tx.query(sql`select from oncepost.operations where id = any(${ids}::uuid[]) order by id for update`),
    tx.query<{ nth: number }>(sql`
      update oncepost.operations o
      set state = coalesce(given.state, o.state), reason = coalesce(left(given.reason, 2000), o.reason),
        failures = o.failures + given.spends::int, updated_at = now(),
        address = coalesce(given.address, o.address), address_hash = coalesce(given.address_hash, o.address_hash),
        mailbox_hash = coalesce(given.mailbox_hash, o.mailbox_hash),
        due_at = coalesce(given.due_at, o.due_at), timed_by = coalesce(given.timed_by, o.timed_by)
      from ${unnest(amendments, {
        id: uuid((a) => a.id),
        renders: int((a) => a.seen.renders),
        event_id: uuid((a) => a.seen.event.id),
        state: text((a) => a.state),
        reason: text((a) => a.reason),
        spends: bool((a) => a.spendsAttempt ?? false),
        address: text((a) => a.address?.text),
        address_hash: uuid((a) => a.address?.hash),
        mailbox_hash: uuid((a) => a.address?.mailboxHash),
        due_at: time((a) => a.postponed?.dueAt),
        timed_by: uuid((a) => a.postponed?.timedBy),
        nth,
      })}
      where o.id = given.id and o.state in ('pending', 'retrying')
        and o.renders = given.renders and o.event_id is not distinct from given.event_id
        and (num_nonnulls(given.state, given.address, given.due_at) > 0 or given.reason <> coalesce(o.reason, ''))
      returning nth`),
    dequeue(tx, ids),
    putBack(tx, amendments),
  ]);
  const skipped = changed.map(({ nth }) => amendments[nth - 1]!).filter(({ state }) => state === "skipped");
  if (skipped.length === 0) return;
  await endDescendants(
    tx,
    skipped.map(({ id }) => id),
    "skipped",
  );
  await askAgain(
    tx,
    skipped.filter((one) => one.askAgain),
  );
}

/** Ends the steps that were waiting for these operations. */
export async function endDescendants(
  tx: Queryable,
  ids: readonly string[],
  state: "skipped" | "canceled",
): Promise<void> {
  await tx.query(sql`
    with recursive waiting as (
      select id from oncepost.operations where parent_id = any(${ids}::uuid[])
      union all
      select o.id from waiting, lateral (select id from oncepost.operations where parent_id = waiting.id offset 0) as o
    )
    update oncepost.operations o set state = ${state}, reason = ${`an earlier step was ${state}`}, updated_at = now()
    from waiting where o.id = waiting.id and o.state = 'pending'`);
}

/** Has the processor decide again the events that stood on these operations while they were pending. */
async function askAgain(tx: Queryable, skipped: readonly Amendment[]): Promise<void> {
  if (skipped.length === 0) return;
  const events = await tx.query<StoredEvent & { rules: string[] }>(sql`
    with others as (
      select d.event_id, array_agg(distinct d.rule) as rules, min(d.id) as position
      from ${unnest(skipped, { id: uuid((s) => s.id), own_too: bool((s) => s.askAgain === "all") })}
      join oncepost.operations o using (id), lateral (
        select * from oncepost.decisions d where d.record_id = o.record_id and d.decided_at >= o.admitted_at
        union all
        select * from oncepost.decisions d
        where d.key = o.key and d.key is distinct from d.record_id and d.decided_at >= o.admitted_at
      ) as d
      where o.id = any(d.operation_ids) and (given.own_too or d.outcome = 'duplicate' and d.event_id <> o.event_id)
      group by d.event_id
    )
    select ${EVENT_COLUMNS}, rules from others join oncepost.events e on e.id = others.event_id
    where (select true from oncepost.parked p where p.event_id = e.id) is null
    order by position`);
  await park(
    tx,
    events.map((event) => ({ ...fresh(event, "replay", event.rules), reason: BEHIND, retryInMs: undefined })),
  );
}

/** Evidence that the provider took an operation. */
export interface Acceptance {
  id: string;
  providerId: string | null;
  /** JSON, for later steps. */
  result?: string | undefined;
  /** How we know, unless it is from the send's own reply. */
  reason?: string | undefined;
}

/**
 * Marks operations accepted, and queues the steps that follow them. Evidence of a send outranks every other state, so
 * it counts however late it comes. An operation for which no request was ever frozen cannot have been sent.
 */
export async function accept(tx: Queryable, acceptances: readonly Acceptance[]): Promise<void> {
  if (acceptances.length === 0) return;
  const given = unnest(byId(acceptances), {
    id: uuid((a) => a.id),
    provider_id: text((a) => a.providerId),
    result: text((a) => a.result),
    reason: text((a) => a.reason),
  });
  await Promise.all([
    tx.query(sql`
      update oncepost.operations o
      set state = 'accepted', accepted_at = coalesce(o.accepted_at, now()), updated_at = now(),
        reason = case when o.state = 'accepted' then o.reason else given.reason end,
        provider_id = coalesce(o.provider_id, given.provider_id), result = coalesce(o.result, given.result)
      from ${given}
      where o.id = given.id and o.renders > 0
        and (o.state <> 'accepted' or o.provider_id is null and given.provider_id is not null)`),
    // A statement of its own, to see a child that was committed while the one above waited for its lock.
    tx.query(sql`
      insert into oncepost.queue (operation_id, tenant, rule, step, due_at)
      select child.id, child.tenant, child.rule, child.step, child.due_at
      from ${unnest(acceptances, { id: uuid((a) => a.id) })},
        lateral (select * from oncepost.operations where parent_id = given.id offset 0) as child
      where child.state = 'pending' and (select state from oncepost.operations where id = child.parent_id) = 'accepted'
      on conflict do nothing`),
  ]);
}

/** For each operation, the results of the steps before it, as JSON by step name. */
export function earlierResults(
  db: Queryable,
  ids: readonly string[],
): Promise<{ id: string; step: string; result: string | null }[]> {
  return db.query(sql`
    with recursive earlier as (
      select id, parent_id, null as step, null as result from oncepost.operations where id = any(${ids}::uuid[])
      union all
      select earlier.id, p.parent_id, p.step collate "default", p.result
      from earlier join oncepost.operations p on p.id = earlier.parent_id
    )
    select id, step, result from earlier where step is not null`);
}

/**
 * The operations that have `count` others of their step ahead of them for the same mailbox within the window. Ranking
 * by admission, not counting sends, gives the same answer to dispatchers that ask at the same moment.
 */
export async function overCap(
  db: Queryable,
  ids: readonly string[],
  cap: { count: number; windowMs: number },
): Promise<Set<string>> {
  const rows = await db.query<{ id: string }>(sql`
    select id from oncepost.operations o
    where id = any(${ids}::uuid[]) and copy = 0 and (
      select true from oncepost.operations ahead
      where ahead.mailbox_hash = o.mailbox_hash and ahead.tenant = o.tenant and ahead.rule = o.rule and ahead.step = o.step
        and ahead.created_at > o.created_at - ${cap.windowMs} * interval '1 ms'
        and ahead.created_at <= o.created_at and (ahead.created_at, ahead.id) < (o.created_at, o.id)
        and ahead.state not in ('skipped', 'canceled')
      offset ${cap.count - 1} limit 1
    )`);
  return new Set(rows.map(({ id }) => id));
}
