import { resourceKey, type Parking, type Undecided } from "@oncepost/core/rules/decide";
import type { StoredEvent } from "@oncepost/core/rules/event";
import type { Database, Queryable } from "./database.js";
import { EVENT_COLUMNS } from "./events.js";
import { sql, type Sql } from "./sql.js";
import { int, nth, text, time, unnest, uuid } from "./unnest.js";

const RESOURCES = 500;
const EVENTS = 1000;
/** Of one line. While its first event waits, looking at more would be wasted. */
const LINE_EVENTS = 200;
const PAYLOAD_BYTES = 16 * 1024 * 1024;

/** Always true. It opens the index by time. */
const SCHEDULED = sql`retry_at > '-infinity'`;

interface Resource {
  tenant: string;
  resource: string;
}

function resourcesOf(items: readonly Resource[]): Sql {
  return unnest(items, { tenant: text((r) => r.tenant), resource: text((r) => r.resource) });
}

/** Puts events at the end of their resources' lines, or notes how those that are there have fared. */
export async function park(tx: Queryable, parked: readonly Parking[]): Promise<void> {
  if (parked.length === 0) return;
  const first = new Map(parked.toReversed().map((one) => [resourceKey(one.event), one]));
  await Promise.all([
    // An event that only waits its turn leaves the schedule alone, but still takes the lock.
    tx.query(sql`
      insert into oncepost.parked_resources (tenant, resource, retry_at)
      select distinct on (tenant, resource) tenant, resource, now() + coalesce(retry_in, 0) * interval '1 ms'
      from ${unnest([...first.values()], {
        tenant: text((p) => p.event.tenant),
        resource: text((p) => p.event.resource),
        retry_in: int((p) => p.retryInMs),
      })}
      on conflict (tenant, resource) do update set retry_at = excluded.retry_at where excluded.retry_at > now()`),
    tx.query(sql`
      insert into oncepost.parked (event_id, tenant, resource, rules, mode, reason, waiting_since, tries, failures,
        record_id)
      select event_id, tenant, resource, string_to_array(rules, ','), mode, left(reason, 2000), waiting_since, tries, failures,
        record_id
      from ${unnest(parked, {
        event_id: uuid((p) => p.event.id),
        tenant: text((p) => p.event.tenant),
        resource: text((p) => p.event.resource),
        rules: text((p) => p.rules?.join(",")),
        mode: text((p) => p.mode),
        reason: text((p) => p.reason),
        waiting_since: time((p) => p.waitingSince),
        tries: int((p) => p.tries),
        failures: int((p) => p.failures),
        record_id: text((p) => p.recordId),
      })}
      on conflict (event_id) do update
      set rules = excluded.rules, reason = excluded.reason, waiting_since = excluded.waiting_since,
        tries = excluded.tries, failures = excluded.failures, record_id = coalesce(excluded.record_id, parked.record_id)
      where parked.mode = excluded.mode`),
  ]);
}

/** Leases these tenants' due resources, an equal share for each, and gives the front of each one's line, in order. */
export async function leaseParked(db: Database, tenants: readonly string[]): Promise<Undecided[]> {
  type Row = StoredEvent & Omit<Undecided, "event">;
  const statement = sql`
    with due as (
      select r.* from unnest(${tenants}::text[]) as given (tenant), lateral (
        select ctid as place, tenant, resource from oncepost.parked_resources r
        where r.tenant = given.tenant and ${SCHEDULED} and retry_at <= now()
        order by retry_at limit ${Math.ceil(RESOURCES / tenants.length)} for update skip locked
      ) as r
    ), front as (
      select p.*, due.place, sum(octet_length(e.payload)) over (order by p.position rows between unbounded preceding and 1 preceding) as bytes
      from due, lateral (
        select * from oncepost.parked p where p.tenant = due.tenant and p.resource = due.resource
        order by position limit (select least(${LINE_EVENTS}, 1 + ${EVENTS} / count(*)) from due)
      ) as p
      join oncepost.events e on e.id = p.event_id
    ), taken as (
      select * from front where coalesce(bytes, 0) < ${PAYLOAD_BYTES}
    ), leased as (
      update oncepost.parked_resources set retry_at = now() + interval '10 s'
      where ctid = any(array(select place from taken))
      returning tenant, resource
    )
    select ${EVENT_COLUMNS}, rules, mode, tries, failures, date_part('epoch', waiting_since) * 1000 as "waitingSince"
    from taken join oncepost.events e on e.id = taken.event_id
    -- A line that changed after this statement began was locked, but the update above cannot see it.
    where ((taken.tenant, taken.resource) in (select * from leased)) is true
    order by position`;
  const rows = await db.transaction((tx) => tx.query<Row>(statement), { byKey: true, durable: false, atOnce: true });
  return rows.map(({ rules, mode, waitingSince, tries, failures, ...event }) => ({
    event,
    rules,
    mode,
    waitingSince,
    tries,
    failures,
  }));
}

/** The tenants with parked events, soonest due first. It hops from one to the next in the index. */
export function parkedTenants(db: Database): Promise<{ tenant: string; dueInMs: number }[]> {
  const statement = sql`
    with recursive tenants as (
      (select tenant, retry_at from oncepost.parked_resources where ${SCHEDULED} order by tenant, retry_at limit 1)
      union all
      select next.* from tenants, lateral (
        select tenant, retry_at from oncepost.parked_resources where ${SCHEDULED} and tenant > tenants.tenant
        order by tenant, retry_at limit 1
      ) as next
    )
    select tenant, date_part('epoch', retry_at - now()) * 1000 as "dueInMs" from tenants order by retry_at limit 1000`;
  return db.transaction((tx) => tx.query(statement), { routine: true, atOnce: true, onlyReads: true });
}

/** Locks the lines of these events, and gives the resources whose lines have moved since they were leased. */
export async function lockLines(tx: Queryable, line: readonly Undecided[]): Promise<Set<string>> {
  const events = line.map(({ event }) => event);
  const [, moved] = await Promise.all([
    tx.query(sql`
      select from (select distinct tenant, resource from ${resourcesOf(events)} order by tenant, resource) as wanted,
      lateral (
        select from oncepost.parked_resources r where r.tenant = wanted.tenant and r.resource = wanted.resource for update
      ) as locked`),
    tx.query<{ nth: number }>(sql`
      select nth from ${unnest(line, { id: uuid((u) => u.event.id), tries: int((u) => u.tries), nth })}
      where (select tries from oncepost.parked where event_id = given.id) is distinct from given.tries`),
  ]);
  return new Set(moved.map(({ nth }) => resourceKey(events[nth - 1]!)));
}

/** Takes decided events out of their locked lines. The next in each line is due at once, and an empty line is dropped. */
export async function unpark(tx: Queryable, events: readonly (Resource & { id: string })[]): Promise<void> {
  if (events.length === 0) return;
  await Promise.all([
    tx.query(sql`delete from oncepost.parked where event_id = any(${events.map(({ id }) => id)}::uuid[])`),
    tx.query(sql`
      with lines as (
        select (select ctid from oncepost.parked_resources s where s.tenant = r.tenant and s.resource = r.resource) as place,
          (select true from oncepost.parked p where p.tenant = r.tenant and p.resource = r.resource limit 1) as remains
        from (select distinct tenant, resource from ${resourcesOf(events)}) as r
      ), dropped as (
        delete from oncepost.parked_resources where ctid = any(array(select place from lines where remains is null))
      )
      update oncepost.parked_resources set retry_at = now() where ctid = any(array(select place from lines where remains))`),
  ]);
}
