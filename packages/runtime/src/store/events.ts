import type { Envelope } from "@oncepost/schemas/event";
import type { Queryable } from "./database.js";
import { matches } from "./pages.js";
import { sql, type Sql } from "./sql.js";
import { bool, bytes, nth, text, time, unnest, uuid } from "./unnest.js";

const UNIQUE_VIOLATION = "23505";

/** The small columns of the row `e`. */
export const EVENT_HEAD = sql`
  e.id, e.tenant, e.source, e.provider_id as "providerId", e.type, e.resource, e.late, e.is_feedback as "isFeedback",
  date_part('epoch', e.occurred_at) * 1000 as "occurredAt", e.trace`;

/** The row `e` as a StoredEvent, with a payload where the condition holds. */
export const eventColumns = (withPayload: Sql): Sql => sql`
  ${EVENT_HEAD}, case when ${withPayload} then e.payload end as payload,
  case when e.is_feedback then oncepost.about(e.id) end as about`;

export const EVENT_COLUMNS = eventColumns(sql`true`);

export interface Survey {
  /** It is stored already. Only a hint: the constraints decide. */
  known: boolean;
  /** A newer event of its resource is stored. */
  late: boolean;
  /** Its resource has parked events. */
  held: boolean;
}

const UNREMARKABLE: Survey = { known: false, late: false, held: false };

/** What the store knows that bears on each event, in order. */
export async function surveyEvents(db: Queryable, events: readonly Envelope[]): Promise<Survey[]> {
  // Scalar subqueries, because the planner may answer EXISTS by hashing the whole table.
  const rows = await db.query<Survey & { nth: number }>(sql`
    select * from (
      select nth,
        coalesce(
          (select true from oncepost.events e where e.id = given.id),
          (select true from oncepost.events e where given.fingerprint is not null and e.fingerprint = given.fingerprint)
        ) is not null as known,
        (select true from oncepost.events e
          where e.resource = given.resource and e.occurred_at > given.occurred_at and e.tenant = given.tenant
          limit 1) is not null as late,
        (select true from oncepost.parked_resources p
          where p.tenant = given.tenant and p.resource = given.resource) is not null as held
      from ${unnest(events, {
        id: uuid((e) => e.id),
        fingerprint: uuid((e) => e.fingerprint),
        tenant: text((e) => e.tenant),
        resource: text((e) => e.resource),
        occurred_at: time((e) => e.occurredAt),
        nth,
      })}
      offset 0
    ) as surveyed
    where known or late or held`);
  const surveys = events.map(() => UNREMARKABLE);
  for (const row of rows) surveys[row.nth - 1] = row;
  return surveys;
}

/** Stores events that a survey found to be new. Throws if one of them has been stored since. */
export async function insertEvents(tx: Queryable, events: readonly (Envelope & { late: boolean })[]): Promise<void> {
  if (events.length === 0) return;
  const statement = sql`
    insert into oncepost.events (id, fingerprint, occurred_at, received_at, late, is_feedback, tenant, source,
      provider_id, type, resource, version, delivery_id, secret, origin, trace, payload, original)
    select * from ${unnest(events, {
      id: uuid((e) => e.id),
      fingerprint: uuid((e) => e.fingerprint),
      occurred_at: time((e) => e.occurredAt),
      received_at: time((e) => e.receivedAt),
      late: bool((e) => e.late),
      is_feedback: bool((e) => e.feedback !== null),
      tenant: text((e) => e.tenant),
      source: text((e) => e.source),
      provider_id: text((e) => e.providerId),
      type: text((e) => e.type),
      resource: text((e) => e.resource),
      version: text((e) => e.version),
      delivery_id: text((e) => e.deliveryId),
      secret: text((e) => e.secret),
      origin: text((e) => e.origin),
      trace: text((e) => e.trace),
      payload: bytes((e) => e.payload),
      original: bytes((e) => e.original),
    })}`;
  await tx.query(statement).catch((error: { code?: string }) => {
    throw error.code === UNIQUE_VIOLATION ? new Error("Another processor has stored one of the events") : error;
  });
}

/** Notes further deliveries of stored events. Kafka may hold one delivery twice, which is not a further one. */
export async function insertDuplicates(tx: Queryable, events: readonly Envelope[]): Promise<void> {
  if (events.length === 0) return;
  await tx.query(sql`
    insert into oncepost.duplicates (event_id, received_at, delivery_id, secret, origin)
    select first.id, given.received_at, given.delivery_id, given.secret, given.origin
    from ${unnest(events, {
      id: uuid((e) => e.id),
      fingerprint: uuid((e) => e.fingerprint),
      received_at: time((e) => e.receivedAt),
      delivery_id: text((e) => e.deliveryId),
      secret: text((e) => e.secret),
      origin: text((e) => e.origin),
    })},
    lateral (
      select id, delivery_id from oncepost.events e where e.id = given.id
      union all
      select id, delivery_id from oncepost.events e where e.fingerprint = given.fingerprint
      limit 1
    ) as first
    where first.delivery_id <> given.delivery_id
    on conflict do nothing`);
}

/** Which of these ids of a source's are stored. A null tenant stands for every tenant. */
export async function storedProviderIds(
  db: Queryable,
  { tenant, source }: { tenant: string | null; source: string },
  ids: readonly string[],
): Promise<Set<string>> {
  const rows = await db.query<{ id: string }>(sql`
    select provider_id as id from oncepost.events
    where provider_id = any(${ids}) and source = ${source} and ${matches(sql`tenant`, tenant)}`);
  return new Set(rows.map(({ id }) => id));
}
