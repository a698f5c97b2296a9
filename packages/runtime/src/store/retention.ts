import type { Queryable } from "./database.js";
import { BY_ARRIVAL } from "./search-events.js";
import { sql, type Sql } from "./sql.js";

const PAGE = 1000;

/** The operations that the decisions of the event `e` name, as `o`. */
const OPERATIONS = sql`
  oncepost.decisions d, lateral (select * from oncepost.operations where id = any(d.operation_ids) offset 0) as o
  where d.event_id = e.id`;

/** Work that is not finished still needs the payload of the event `e`. A failed operation can be retried. */
export function isNeeded(or: Sql = sql`false`): Sql {
  return sql`(
    select true from oncepost.parked where event_id = e.id
    union all select true from oncepost.dead_letters where event_id = e.id and resolved_at is null
    union all select true from ${OPERATIONS} and (o.state not in ('accepted', 'skipped', 'canceled') or ${or})
    limit 1
  ) is not null`;
}

/** The frozen request `a` may be with the provider, and may yet be repeated or looked up. */
export const IN_DOUBT = sql`(
  select true from oncepost.operations o
  where o.id = any(a.operation_ids) and o.request_id = a.id and o.state in ('sending', 'unknown') limit 1
) is not null`;

/** A step after the operation `o` has not gone out. A new event may yet bring it back, and it reads the result. */
const FEEDS_A_STEP = sql`(
  with recursive later as (
    select id, state from oncepost.operations where parent_id = o.id
    union all select next.id, next.state from later join oncepost.operations next on next.parent_id = later.id
  )
  select true from later where state not in ('accepted', 'canceled') limit 1
) is not null`;

/** The next events that arrived before the cutoff. The cursor only moves on, so each event is looked at once. */
export function agedEvents(
  db: Queryable,
  cutoff: Date,
  after: string | null,
): Promise<{ id: string; cursor: string }[]> {
  return db.query(sql`
    select id, ${BY_ARRIVAL.cursor} as cursor from oncepost.events e
    where received_at < ${cutoff} and ${BY_ARRIVAL.after(after)} ${BY_ARRIVAL.order} limit ${PAGE}`);
}

/** Notes events that are stored so late that the cursor may have passed them. */
export async function retainEvents(tx: Queryable, ids: readonly string[]): Promise<void> {
  if (ids.length > 0)
    await tx.query(sql`insert into oncepost.retained select unnest(${ids}::uuid[]) on conflict do nothing`);
}

/** The next events that an earlier purge had to leave, or that came too late for it. */
export function retainedEvents(db: Queryable, cutoff: Date, after: string | undefined): Promise<{ id: string }[]> {
  return db.query(sql`
    select event_id as id from oncepost.retained where (${after}::uuid is null or event_id > ${after}::uuid)
      and (select received_at from oncepost.events where id = event_id) < ${cutoff}
    order by event_id limit ${PAGE}`);
}

/**
 * Drops these events' payloads, with the requests made from them and the answers, and says how many events it dropped. Those that
 * unfinished work needs, or whose mail went out since the cutoff, are noted for a later run.
 */
export async function purge(tx: Queryable, ids: readonly string[], cutoff: Date): Promise<number> {
  const [row] = await tx.query<{ count: number }>(sql`
    with aged as materialized (
      select e.id, ${isNeeded(sql`o.accepted_at >= ${cutoff}`)} as needed,
        array(select unnest(o.attempt_ids) from ${OPERATIONS} and o.event_id = e.id) as attempt_ids,
        array(select o.id from ${OPERATIONS} and o.event_id = e.id and o.result is not null) as answered
      from unnest(${ids}::uuid[]) as e (id)
    ), doubts as (
      select array(
        select id from oncepost.attempts a
        where id = any(array(select distinct unnest(attempt_ids) from aged where not needed)) and body is not null and ${IN_DOUBT}
      ) as ids
    ), free as (
      select id, attempt_ids, answered from aged, doubts where not needed and not attempt_ids && doubts.ids
    ), payloads as (
      update oncepost.events set payload = null, original = null
      where id = any(array(select id from free)) and (payload is not null or original is not null)
    ), bodies as (
      update oncepost.attempts set body = null, answer = null
      where id = any(array(select distinct unnest(attempt_ids) from free)) and (body is not null or answer is not null)
    ), results as (
      update oncepost.operations o set result = null
      where id = any(array(select distinct unnest(answered) from free)) and not ${FEEDS_A_STEP}
    ), unmatched as (
      delete from oncepost.unmatched where event_id = any(array(select id from free))
    ), released as (
      delete from oncepost.retained where event_id = any(array(select id from free))
    ), kept as (
      insert into oncepost.retained select id from aged except select id from free on conflict do nothing
    )
    select count(*) from free`);
  return row!.count;
}

/** Drops the bytes of closed dead letters, and whatever only the overview's last week needed. */
export async function purgeLeftovers(tx: Queryable, cutoff: Date): Promise<void> {
  const week = sql`now() - interval '8 days'`;
  await Promise.all([
    tx.query(sql`
      update oncepost.dead_letters set body = null where body is not null and resolved_at is not null and created_at < ${cutoff}`),
    tx.query(sql`delete from oncepost.rejections where minute < ${week}`),
    tx.query(sql`delete from oncepost.figures where minute < ${week}`),
    tx.query(sql`delete from oncepost.jobs where preview and created_at < ${week}`),
    tx.query(sql`delete from oncepost.pauses where until < ${week}`),
  ]);
}
