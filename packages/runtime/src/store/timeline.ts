import type { Frozen, Outcome } from "@oncepost/core/effects/effect";
import type { Queryable } from "./database.js";
import type { DecisionOutcome } from "./decisions.js";
import { matches } from "./pages.js";
import { sql } from "./sql.js";
import { decisionsAbout, ERASED } from "./terms.js";

/** The most further deliveries of one event that a timeline lists. The event's view counts them all. */
const DELIVERIES = 50;

type OfEvent = { at: Date; eventId: string };

export type Happening =
  | (OfEvent & { kind: "delivery"; deliveryId: string; duplicate: boolean; secret: string | null; origin: string })
  | (OfEvent & { kind: "parked"; reason: string; tries: number; retryAt: Date | null })
  | (OfEvent & { kind: "deadLetter"; id: string; rule: string; cause: string; resolvedAt: Date | null })
  | (OfEvent & {
      kind: "decision";
      rule: string | null;
      outcome: DecisionOutcome;
      reason: string;
      mode: "live" | "shadow" | "replay";
      key: string | null;
      operationIds: string[];
    })
  | {
      kind: "attempt";
      at: Date;
      operationId: string;
      id: string;
      finishedAt: Date | null;
      provider: string;
      idempotencyKey: string;
      repeat: boolean;
      batchSize: number;
      outcome: Outcome["kind"] | null;
      reason: string | null;
      answer: string | null;
      hasContent: boolean;
    }
  | { kind: "action"; at: Date; subjectId: string; actor: string; action: string; reason: string | null };

/** The other events about the same records and facts as these, and their operations: the newest `most` of each. */
export async function relatives(
  db: Queryable,
  eventIds: readonly string[],
  most: number,
): Promise<{ eventIds: string[]; operationIds: string[] }> {
  const [row] = await db.query<{ eventIds: string[]; operationIds: string[] }>(sql`
    with facts as (
      select distinct tenant, rule, record_id, key from oncepost.decisions where event_id = any(${eventIds}::uuid[])
    ), decided as (
      select distinct d.id, d.event_id, d.tenant, d.rule, d.key, d.operation_ids
      from facts, lateral ${decisionsAbout(sql`facts.record_id`, sql`facts.key`, sql`tenant = facts.tenant`)} as d
      where d.record_id = facts.record_id or d.rule = facts.rule
      order by d.id desc limit ${most}
    )
    select
      array(
        select event_id from decided
        union select p.event_id from facts join oncepost.parked p using (tenant, record_id)
        union select l.event_id from facts join oncepost.dead_letters l using (tenant, record_id)
        limit ${most}
      ) as "eventIds",
      array(
        select id from oncepost.operations where id = any(array(
          select unnest(operation_ids) from decided
          union select i.id from decided join oncepost.operations i using (tenant, rule, key) where i.event_id is null
        ))
        order by created_at desc, id desc limit ${most}
      ) as "operationIds"`);
  return row!;
}

/** What is stored about these events and operations, which the caller has checked against its tenant. */
export async function happenings(
  db: Queryable,
  eventIds: readonly string[],
  operationIds: readonly string[],
): Promise<Happening[]> {
  const events = sql`any(${eventIds}::uuid[])`;
  const statements = [
    sql`
      select 'delivery' as kind, d.received_at as at, e.id as "eventId", d.delivery_id as "deliveryId", d.duplicate,
        d.secret, d.origin
      from oncepost.events e, lateral (
        select e.received_at, e.delivery_id, e.secret, e.origin, false as duplicate
        union all
        (select received_at, delivery_id, secret, origin, true from oncepost.duplicates where event_id = e.id
          order by received_at desc limit ${DELIVERIES})
      ) as d
      where e.id = ${events}`,
    sql`
      select 'parked' as kind, parked_at as at, event_id as "eventId", reason, tries, retry_at as "retryAt"
      from oncepost.parked left join oncepost.parked_resources using (tenant, resource) where event_id = ${events}`,
    sql`
      select 'deadLetter' as kind, created_at as at, event_id as "eventId", id, rule, cause, resolved_at as "resolvedAt"
      from oncepost.dead_letters where event_id = ${events}`,
    sql`
      select 'action' as kind, t.at, subject_id as "subjectId", coalesce(a.actor, j.created_by) as actor, t.action,
        coalesce(a.reason, j.reason) as reason
      from oncepost.touches t left join oncepost.audit a on a.id = t.audit_id left join oncepost.jobs j on j.id = t.job_id
      where subject_id = any(${[...eventIds, ...operationIds]}::uuid[])`,
    sql`
      select 'decision' as kind, decided_at as at, event_id as "eventId", rule, outcome, reason, mode, key,
        operation_ids as "operationIds"
      from oncepost.decisions where event_id = ${events} order by decisions.id + 0`,
    sql`
      select 'attempt' as kind, a.started_at as at, o.id as "operationId", a.id, a.finished_at as "finishedAt", a.provider,
        a.idempotency_key as "idempotencyKey", a.request_id <> a.id as repeat, cardinality(a.operation_ids) as "batchSize",
        a.outcome, a.reason, a.answer,
        (select body is not null from oncepost.attempts where id = a.request_id) and not ${ERASED} as "hasContent"
      from oncepost.operations o, lateral (select * from oncepost.attempts where id = any(o.attempt_ids) offset 0) as a
      where o.id = any(${operationIds}::uuid[])`,
  ];
  return (await Promise.all(statements.map((statement) => db.query<Happening>(statement)))).flat();
}

/** The active suppressions of these operations' addresses, and of one more address. */
export function suppressionsAround(
  db: Queryable,
  operationIds: readonly string[],
  more: { tenants: readonly string[]; addressHash: string | null },
): Promise<{ tenant: string; address: string | null; category: string; cause: string; since: Date }[]> {
  return db.query(sql`
    select tenant, address, category, cause, caused_at as since
    from (
      select tenant, address_hash from oncepost.operations where id = any(${operationIds}::uuid[]) and address is not null
      union select unnest(${more.tenants}::text[]), ${more.addressHash}::uuid
    ) as wanted
    join oncepost.suppressions using (tenant, address_hash) where active`);
}

/** An event's payload, or a dead letter's bytes. Null once they are gone. */
export async function readPayload(
  db: Queryable,
  tenant: string | null,
  id: string,
): Promise<{ tenant: string; bytes: Buffer | null } | undefined> {
  const [row] = await db.query<{ tenant: string; bytes: Buffer | null }>(sql`
    select * from (
      select tenant, payload as bytes from oncepost.events where id = ${id}
      union all
      select tenant, coalesce(body, (select payload from oncepost.events where id = event_id))
      from oncepost.dead_letters where id = ${id}
    ) as found
    where ${matches(sql`tenant`, tenant)}`);
  return row;
}

interface SentRequest extends Pick<Frozen, "format"> {
  tenant: string;
  body: string | null;
  /** The operation's place in it. */
  index: number;
}

/** The frozen request that one of an operation's attempts sent, by default the latest. */
export async function readRequest(
  db: Queryable,
  tenant: string | null,
  operationId: string,
  attemptId: string | undefined,
): Promise<SentRequest | undefined> {
  const [row] = await db.query<SentRequest>(sql`
    select o.tenant, r.format, r.body, array_position(r.operation_ids, o.id) - 1 as index
    from oncepost.operations o
    join oncepost.attempts a on a.id = coalesce(${attemptId}::uuid, o.attempt_ids[cardinality(o.attempt_ids)])
    join oncepost.attempts r on r.id = a.request_id
    where o.id = ${operationId} and a.id = any(o.attempt_ids) and ${matches(sql`o.tenant`, tenant)}`);
  return row;
}
