import { causeOf } from "./causes.js";
import type { Queryable } from "./database.js";
import type { DecisionOutcome } from "./decisions.js";
import { all, matches, newestFirst, oldestFirst, scanIds, type Page, type Paging, type Period } from "./pages.js";
import { sql, type Sql } from "./sql.js";
import { isId, lookUp, type Named, type Scope } from "./terms.js";

export interface EventFilter extends Period {
  q?: string;
  ids?: string[];
  source?: string;
  type?: string;
  secret?: string;
  /** A rule that has decided it. */
  rule?: string;
  outcome?: DecisionOutcome;
  /** It has such a dead letter, still open. */
  deadLetter?: LetterFilter;
  /** For `rule` and `outcome`, later decisions do not count. */
  asOf?: Date;
}

export interface LetterFilter {
  rule?: string;
  cause?: string;
  ids?: string[];
  /** A term names a dead letter's whole event. If it is a dead letter's id, only that one is meant. */
  q?: string;
  /** Leaves out those made since. */
  asOf?: Date;
}

/** An event, as operators see it. */
export interface EventView {
  id: string;
  tenant: string;
  source: string;
  providerId: string;
  type: string;
  resource: string;
  occurredAt: Date;
  receivedAt: Date;
  late: boolean;
  isFeedback: boolean;
  origin: string;
  deliveryId: string;
  secret: string | null;
  hasPayload: boolean;
  duplicates: number;
  trouble: "parked" | "dead letter" | null;
  decisions: { rule: string | null; outcome: DecisionOutcome; reason: string }[];
}

/** The order in which events came, for the row `e`. */
export const BY_ARRIVAL = oldestFirst(sql`e.received_at`, sql`e.id`);

/** Newest first. Ids that do not exist, or are another tenant's, are left out. */
export function viewEvents(db: Queryable, tenant: string | null, ids: readonly string[]): Promise<EventView[]> {
  return db.query(sql`
    select id, tenant, source, provider_id as "providerId", type, resource, occurred_at as "occurredAt",
      received_at as "receivedAt", late, is_feedback as "isFeedback", origin, delivery_id as "deliveryId", secret,
      payload is not null as "hasPayload", (select count(*) from oncepost.duplicates where event_id = e.id) as duplicates,
      coalesce(
        (select 'parked' from oncepost.parked where event_id = e.id),
        (select 'dead letter' from oncepost.dead_letters where event_id = e.id and resolved_at is null limit 1)
      ) as trouble,
      (select coalesce(json_agg(d), '[]') from (
        select distinct on (rule) rule, outcome, reason from oncepost.decisions where event_id = e.id order by rule, id desc
      ) as d) as decisions
    from oncepost.events e where id = any(${ids}::uuid[]) and ${matches(sql`tenant`, tenant)}
    order by received_at desc, id desc`);
}

/** The row `l` is such a dead letter, still open. */
export function isOpenLetter({ rule, cause, ids, q, asOf }: LetterFilter): Sql {
  return all([
    sql`l.resolved_at is null`,
    matches(sql`l.rule`, rule),
    matches(causeOf(sql`l.cause`), cause),
    ids && sql`l.id = any(${ids}::uuid[])`,
    isId(q) && sql`l.id = ${q}::uuid or not exists (select from oncepost.dead_letters where id = ${q}::uuid)`,
    asOf && sql`l.created_at <= ${asOf}`,
  ]);
}

/** A page of the ids of the events that match, by the time that they arrived. */
export async function findEvents(
  db: Queryable,
  scope: Scope,
  filter: EventFilter,
  paging: Paging & { oldestFirst?: boolean },
  named?: Named,
): Promise<Page<string>> {
  const { q, ids, rule, outcome, secret, deadLetter, asOf } = filter;
  named ??= q === undefined ? undefined : await lookUp(db, scope, q);
  const keyset = paging.oldestFirst ? BY_ARRIVAL : newestFirst(sql`e.received_at`, sql`e.id`);
  const along = all([
    keyset.within(filter),
    ids && sql`e.id = any(${ids}::uuid[])`,
    named && sql`e.id = any(${named.eventIds}::uuid[])`,
    deadLetter &&
      sql`e.id = any(array(select event_id from oncepost.dead_letters l where ${isOpenLetter(deadLetter)}))`,
  ]);
  const decided = rule ?? outcome;
  const rest = all([
    matches(sql`e.tenant`, scope.tenant),
    matches(sql`e.source`, filter.source),
    matches(sql`e.type`, filter.type),
    matches(sql`e.secret`, secret),
    decided &&
      sql`(select true from oncepost.decisions d
        where d.event_id = e.id and ${matches(sql`d.rule`, rule)} and ${matches(sql`d.outcome`, outcome)}
          and ${all([asOf && sql`d.decided_at <= ${asOf}`])} limit 1)`,
  ]);
  const table = sql`oncepost.events e`;
  return scanIds(db, { table, alias: sql`e`, keyset, along, filter: rest, reach: decided ? 4000 : 20_000 }, paging);
}
