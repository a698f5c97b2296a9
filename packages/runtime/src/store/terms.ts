import { ConfigError } from "@oncepost/core/config/error";
import { addressHash } from "@oncepost/core/effects/address";
import type { Queryable } from "./database.js";
import { matches } from "./pages.js";
import { sql, type Sql } from "./sql.js";

/** The most events, and the most operations, that one term leads a search to. The newest count. */
const REACH = 2000;
/** A job holds all that its term names in memory. */
const JOB_REACH = 100_000;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** Whose data a query may reach. */
export interface Scope {
  installation: string;
  /** Null for every tenant. */
  tenant: string | null;
}

/** What a search term stands for. */
export interface Named {
  eventIds: string[];
  operationIds: string[];
  /** Set when the term may be an address. */
  addressHash: string | null;
  /** Nothing was left out for lack of reach. */
  complete: boolean;
}

export function isId(term: string | undefined): boolean {
  return UUID.test(term ?? "");
}

/** The newest decisions about a record or a key, among those that `where` admits. */
export function decisionsAbout(recordId: Sql, key: Sql, where: Sql, reach = REACH): Sql {
  const newest = (about: Sql): Sql =>
    sql`(select * from oncepost.decisions where ${about} and ${where} order by id + 0 desc limit ${reach})`;
  // The second half is spelled as its partial index is.
  return sql`(${newest(sql`record_id = ${recordId}`)} union all ${newest(sql`key = ${key} and key is distinct from record_id`)})`;
}

/** The recipient of the operation `o` was erased. Nothing else takes an address away and leaves its digest. */
export const ERASED = sql`(o.address is null and o.address_hash is not null)`;

/** Selects true for each import of the fact that this row, an operation or a decision, is about. */
export function importsOf(row: Sql): Sql {
  return sql`select true from oncepost.operations i
    where i.event_id is null and i.key = ${row}.key and i.tenant = ${row}.tenant and i.rule = ${row}.rule`;
}

/** Another system has sent the fact of the operation `o`. A copy is a second mail on purpose. */
export const IMPORTED = sql`(o.copy = 0 and (${importsOf(sql`o`)} limit 1) is not null)`;

/** The row `o` goes to this address. An erased operation keeps its digest for suppression, but is found by none. */
export function addressedTo(hash: string | null): Sql {
  return sql`o.address_hash = ${hash}::uuid and o.address is not null`;
}

/** Tries a term as every kind of name at once, each through its index. */
export async function lookUp(db: Queryable, scope: Scope, term: string, reach = REACH): Promise<Named> {
  const id = isId(term) ? term : null;
  const hash = term.includes("@") ? addressHash(scope.installation, term) : null;
  const ours = matches(sql`tenant`, scope.tenant);
  const [row] = await db.query<Omit<Named, "addressHash">>(sql`
    with named_events as (
      select id from oncepost.events where (id = ${id}::uuid or provider_id = ${term}) and ${ours}
      union (select id from oncepost.events where resource = ${term} and ${ours} order by occurred_at desc limit ${reach})
      union (select event_id from oncepost.parked where record_id = ${term} and ${ours} limit ${reach})
      union (select event_id from oncepost.dead_letters where (record_id = ${term} or id = ${id}::uuid) and ${ours} limit ${reach})
    ), about as (
      select event_id, operation_ids from ${decisionsAbout(sql`${term}`, sql`${term}`, ours, Math.max(reach, REACH))} as d
    ), decided as (
      select * from about
      union all
      select event_id, operation_ids from oncepost.decisions where event_id = any(array(select id from named_events))
    ), named_operations as (
      select id, event_id from oncepost.operations
      where (id = ${id}::uuid or provider_id = ${term} or key = ${term} and event_id is null) and ${ours}
      union
      select o.id, o.event_id from oncepost.feedback f, oncepost.mail_of(f) o
      where f.event_id = any(array(select id from named_events)) and ${matches(sql`o.tenant`, scope.tenant)}
    ), addressed as (
      select event_id from oncepost.operations o where ${addressedTo(hash)} and ${ours} order by created_at desc limit ${reach}
    )
    select
      array_remove(array(
        select id from named_events union select event_id from decided
        union select event_id from named_operations union select event_id from addressed
      ), null) as "eventIds",
      array(select id from named_operations union select unnest(operation_ids) from decided) as "operationIds",
      greatest((select count(*) from named_events), (select count(*) from about), (select count(*) from addressed)) < ${reach}
        as complete`);
  return { ...row!, addressHash: hash };
}

/** For a job, which must act on all that its term names or on none of it. */
export async function lookUpAll(db: Queryable, scope: Scope, term: string | undefined): Promise<Named | undefined> {
  const named = term === undefined ? undefined : await lookUp(db, scope, term, JOB_REACH);
  if (named?.complete !== false) return named;
  throw new ConfigError(`The term names ${JOB_REACH} events or more. Choose them by rule, type and time instead.`);
}
