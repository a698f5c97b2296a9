import { causeOf } from "./causes.js";
import type { Queryable } from "./database.js";
import {
  all,
  matches,
  newestFirst,
  oldestFirst,
  scanIds,
  toPage,
  type Page,
  type Paging,
  type Period,
} from "./pages.js";
import { IN_FORCE } from "./pauses.js";
import { join, sql, type Sql } from "./sql.js";
import { addressedTo, lookUp, type Named, type Scope } from "./terms.js";

export type State = "pending" | "sending" | "retrying" | "accepted" | "failed" | "unknown" | "skipped" | "canceled";

export interface OperationFilter extends Period {
  q?: string;
  ids?: string[];
  rule?: string;
  /** Any of these. */
  states?: readonly State[];
  templateVersion?: string;
  cause?: string;
  /** Leaves out what has come to its state since then, and so was not in a preview of that time. */
  asOf?: Date;
}

/** An operation, as operators see it. */
export interface OperationView {
  id: string;
  tenant: string;
  rule: string;
  key: string;
  step: string;
  recipient: string;
  copy: number;
  kind: "email" | "http";
  state: State;
  reason: string | null;
  address: string | null;
  recordId: string | null;
  mailer: string | null;
  template: string | null;
  templateVersion: string | null;
  providerId: string | null;
  eventId: string | null;
  attempts: number;
  paused: boolean;
  createdAt: Date;
  updatedAt: Date;
  nextTryAt: Date | null;
  acceptedAt: Date | null;
}

/** Names the pauses' key from its first column, so that it is a look-up however many there are. */
function hasPause(kind: Sql, name: Sql): Sql {
  return sql`exists (
    select from oncepost.pauses p
    where p.kind = ${kind} and p.tenant = any(array[o.tenant, '']) and p.name = ${name} and ${IN_FORCE}
  )`;
}

/** A pause holds back the operation `o`. */
export const PAUSED = sql`(${hasPause(sql`'rule'`, sql`o.rule`)}
  or ${hasPause(sql`'mailer'`, sql`coalesce(o.mailer, o.rule || '/' || o.step)`)})`;

/** When the operation `o` is next tried, or looked into. */
export const NEXT_TRY = sql`case
  when o.state in ('pending', 'retrying') then (select due_at from oncepost.queue where operation_id = o.id)
  when o.state = 'unknown' then (select check_at from oncepost.attempts where id = o.attempt_ids[cardinality(o.attempt_ids)])
end`;

/** Newest first. Ids that do not exist, or are another tenant's, are left out. */
export function viewOperations(db: Queryable, tenant: string | null, ids: readonly string[]): Promise<OperationView[]> {
  return db.query(sql`
    select id, tenant, rule, key, step, recipient, copy, kind, state, reason, address, record_id as "recordId", mailer,
      template, template_version as "templateVersion", provider_id as "providerId", event_id as "eventId",
      cardinality(attempt_ids) as attempts, state in ('pending', 'retrying', 'unknown') and ${PAUSED} as paused,
      created_at as "createdAt", updated_at as "updatedAt", ${NEXT_TRY} as "nextTryAt", accepted_at as "acceptedAt"
    from oncepost.operations o where id = any(${ids}::uuid[]) and ${matches(sql`tenant`, tenant)}
    order by created_at desc, id desc`);
}

/** A page of the ids of the operations that match, newest first. */
export async function findOperations(
  db: Queryable,
  scope: Scope,
  filter: OperationFilter,
  paging: Paging,
  named?: Named,
): Promise<Page<string>> {
  const { q, ids, states, cause, asOf } = filter;
  named ??= q === undefined ? undefined : await lookUp(db, scope, q);
  const keyset = newestFirst(sql`o.created_at`, sql`o.id`);
  const along = all([
    keyset.within(filter),
    ids && sql`o.id = any(${ids}::uuid[])`,
    named && isNamed(named),
    !named && !ids && states && inIndexedStates(states),
  ]);
  const rest = all([
    matches(sql`o.tenant`, scope.tenant),
    matches(sql`o.rule`, filter.rule),
    matches(sql`o.template_version`, filter.templateVersion),
    states && sql`o.state = any(${states})`,
    asOf && stoodAt(asOf, filter),
    matches(causeOf(sql`o.reason`), cause),
  ]);
  const table = sql`oncepost.operations o`;
  return scanIds(db, { table, alias: sql`o`, keyset, along, filter: rest, reach: cause ? 5000 : 20_000 }, paging);
}

/**
 * Like `findOperations`, for a job that goes through them all, in any order. It follows the queue's or the state's own
 * index, since putting a backlog in order again for each page would take its square.
 */
export async function walkOperations(
  db: Queryable,
  scope: Scope,
  filter: OperationFilter,
  paging: Paging,
  named: Named | undefined,
): Promise<Page<string>> {
  const statement = !named && !filter.ids && filter.states && nextInStates(filter.states, paging);
  if (!statement) return findOperations(db, scope, filter, paging, named);
  const { items, next } = toPage(await db.query<{ id: string | null }>(statement), paging.limit);
  const ids = items.flatMap(({ id }) => id ?? []);
  return { items: (await findOperations(db, scope, { ...filter, ids }, { limit: paging.limit })).items, next };
}

function nextInStates(states: readonly State[], { after, limit }: Paging): Sql | undefined {
  if (states.every((state) => state === "pending" || state === "retrying"))
    // A step whose parent is in these states too goes with that parent, so it only moves the cursor.
    return sql`
      (select operation_id as id, operation_id as cursor from oncepost.queue
        where ${all([after && sql`operation_id > ${after}`])} order by operation_id limit ${limit + 1})
      union
      (select (select o.id from oncepost.operations where id = o.parent_id and state <> all(${states})), o.id
        from oncepost.operations o where follows and ${all([after && sql`id > ${after}`])} order by o.id limit ${limit + 1})
      order by cursor limit ${limit + 1}`;
  const [state, another] = states;
  if (another || (state !== "failed" && state !== "unknown")) return undefined;
  const keyset = oldestFirst(sql`troubled_at`, sql`id`);
  return sql`
    select id, ${keyset.cursor} as cursor from oncepost.operations where trouble = ${state} and ${keyset.after(after)}
    ${keyset.order} limit ${limit + 1}`;
}

/**
 * A waiting operation changes with every try, so for it only a new admission counts, or an operator's retry of it or of
 * an earlier step. Where a try can bring it into the filter, an attempt must show that it was there already.
 */
function stoodAt(time: Date, { states, cause, templateVersion }: OperationFilter): Sql {
  const waitsSince = (since: Sql): Sql => sql`o.admitted_at <= ${since} and (
    with recursive steps as (
      select o.id, o.parent_id
      union all
      select parent_id, (select p.parent_id from oncepost.operations p where p.id = steps.parent_id)
      from steps where parent_id is not null
    )
    select true from oncepost.touches t
    where t.subject_id = any(array(select id from steps)) and t.action = 'retry' and t.at > ${since} limit 1
  ) is null`;
  const triedBefore = sql`(
    select ${matches(causeOf(sql`a.reason`), cause)} and ${waitsSince(sql`a.finished_at`)} from oncepost.attempts a
    where a.id = any(o.attempt_ids) and a.finished_at <= ${time} order by a.finished_at desc limit 1
  )`;
  const needsTry = cause !== undefined || templateVersion !== undefined || (states && !states.includes("pending"));
  return sql`o.updated_at <= ${time}
    or o.state in ('pending', 'sending', 'retrying') and ${needsTry ? triedBefore : waitsSince(sql`${time}`)}`;
}

function isNamed({ operationIds, addressHash }: Named): Sql {
  const byId = sql`o.id = any(${operationIds}::uuid[])`;
  if (addressHash === null) return byId;
  // Alone, the address's index also gives the order.
  return operationIds.length === 0 ? addressedTo(addressHash) : sql`${byId} or ${addressedTo(addressHash)}`;
}

/** Finds the rare states without a walk through history. A step that waits for an earlier one is not in the queue. */
function inIndexedStates(states: readonly State[]): Sql | undefined {
  const ways = states.map((state) => {
    if (state === "pending") return sql`o.id = any(array(select operation_id from oncepost.queue)) or o.follows`;
    if (state !== "sending")
      return ["retrying", "failed", "unknown"].includes(state) ? sql`o.trouble = ${state}` : undefined;
    return sql`o.id = any(array(select unnest(operation_ids) from oncepost.attempts where check_at is not null))`;
  });
  return ways.every((way) => way !== undefined) ? join(ways, " or ") : undefined;
}
