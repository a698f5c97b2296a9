import type { StoredEvent } from "@oncepost/core/rules/event";
import type { Queryable } from "./database.js";
import { EVENT_HEAD } from "./events.js";
import { FACT_COLUMNS, type StoredFact } from "./feedback.js";
import { matches, newestFirst, toPage, type Page, type Paging } from "./pages.js";
import { sql } from "./sql.js";
import { bool, text, unnest, uuid } from "./unnest.js";

/** A fact, with the operation that it is about. */
export interface Match extends StoredFact {
  mail: { id: string; tenant: string; address: string | null; addressHash: string | null; settled: boolean };
}

export interface Unjoined {
  id: string;
  /** Its match is wanted even if the operation has nothing to learn from it. */
  wanted: boolean;
}

/**
 * Joins these events' facts to operations, and gives the matches that call for more work. An event that matches nothing
 * is noted, and looked at again at four times its age for as long as a look-up could still give an operation its id.
 */
export function matchFeedback(tx: Queryable, events: readonly Unjoined[]): Promise<Match[]> {
  return tx.query(sql`
    with joined as materialized (
      select f.*, given.wanted, o.id, o.tenant as owner, o.address, o.address_hash as owner_hash,
        o.state = 'accepted' and (o.provider_id is not null or f.message_id is null) as settled
      from ${unnest(events, { id: uuid((e) => e.id), wanted: bool((e) => e.wanted) })}
      join oncepost.feedback f on f.event_id = given.id
      left join oncepost.mail_of(f) as o on true
    ), noted as (
      insert into oncepost.unmatched as u (event_id, tenant, check_at)
      select event_id, min(tenant),
        case when bool_or(operation_id is null and message_id is not null) then now() + interval '500 ms' end
      from joined group by event_id having count(id) = 0
      on conflict (event_id) do update
      set check_at = case when u.noted_at > now() - interval '2 days' then now() + 3 * (now() - u.noted_at) end
    )
    select ${FACT_COLUMNS}, json_build_object(
      'id', id, 'tenant', owner, 'address', address, 'addressHash', owner_hash, 'settled', settled) as mail
    from joined f where id is not null and (wanted or not settled)`);
}

/** Locks the unmatched events that are due for another look. Their payloads are not read. */
export function dueUnmatched(tx: Queryable, most: number): Promise<StoredEvent[]> {
  return tx.query(sql`
    select ${EVENT_HEAD}, null as payload
    from (
      select event_id from oncepost.unmatched where check_at <= now() order by check_at limit ${most} for update skip locked
    ) as u
    join oncepost.events e on e.id = u.event_id`);
}

export async function forgetUnmatched(tx: Queryable, eventIds: readonly string[]): Promise<void> {
  await tx.query(sql`delete from oncepost.unmatched where event_id = any(${eventIds}::uuid[])`);
}

/** Gives a shared source's events to their operations' tenants, without the delivery's bytes, which hold others' too. */
export async function adoptEvents(tx: Queryable, events: readonly { id: string; tenant: string }[]): Promise<void> {
  if (events.length === 0) return;
  await tx.query(sql`
    update oncepost.events e set tenant = given.tenant, original = null
    from ${unnest(events, { id: uuid((e) => e.id), tenant: text((e) => e.tenant) })}
    where e.id = given.id and e.tenant = ''`);
}

export interface Unmatched extends Pick<StoredFact, "eventId" | "tenant" | "kind" | "bounce" | "messageId"> {
  source: string;
  type: string;
  receivedAt: Date;
}

/** The join is made afresh, so an event leaves the list as soon as its operation has the provider's id. */
export async function listUnmatched(
  db: Queryable,
  tenant: string | null,
  { after, limit }: Paging,
): Promise<Page<Unmatched>> {
  const keyset = newestFirst(sql`u.noted_at`, sql`u.event_id`);
  const rows = await db.query<Unmatched>(sql`
    select u.event_id as "eventId", u.tenant, e.source, e.type, f.kind, f.bounce, f.message_id as "messageId",
      e.received_at as "receivedAt", ${keyset.cursor} as cursor
    from oncepost.unmatched u
    join oncepost.events e on e.id = u.event_id
    join oncepost.feedback f on f.event_id = u.event_id and f.nth = 0
    where ${matches(sql`u.tenant`, tenant)} and ${keyset.after(after)} and (select true from oncepost.mail_of(f)) is null
    ${keyset.order} limit ${limit + 1}`);
  return toPage(rows, limit);
}
