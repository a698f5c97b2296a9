import { addressHash } from "@oncepost/core/effects/address";
import type { Queryable } from "./database.js";
import { matches } from "./pages.js";
import { sql, type Sql } from "./sql.js";

/** The most events, and the most operations, that one term leads to. The newest count. */
const REACH = 2000;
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
}

export function isId(term: string | undefined): boolean {
  return UUID.test(term ?? "");
}

/** The decisions about a record or a key. The second half is spelled as its partial index is. */
export function decisionsAbout(recordId: Sql, key: Sql): Sql {
  return sql`(
    (select * from oncepost.decisions where record_id = ${recordId} order by id + 0 desc limit ${REACH})
    union all
    (select * from oncepost.decisions where key = ${key} and key is distinct from record_id order by id + 0 desc limit ${REACH})
  )`;
}

/** The recipient of the operation `o` was erased. Nothing else takes an address away and leaves its digest. */
export const ERASED = sql`(o.address is null and o.address_hash is not null)`;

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
    ), decided as (
      select event_id, operation_ids from ${decisionsAbout(sql`${term}`, sql`${term}`)} as d where ${ours}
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
      array(select id from named_operations union select unnest(operation_ids) from decided) as "operationIds"`);
  return { ...row!, addressHash: hash };
}
