import type { Queryable } from "./database.js";
import { join, sql, type Sql } from "./sql.js";

export interface Paging {
  /** The `next` of the page before. */
  after?: string | undefined;
  limit: number;
}

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export interface Period {
  since?: string | Date | undefined;
  until?: string | Date | undefined;
}

/** A list that runs by a time and a UUID. */
export interface Keyset {
  /** To select as `cursor`. It keeps microseconds, which a Date would lose. */
  cursor: Sql;
  after(cursor: string | null | undefined): Sql;
  /** A cursor just short of this one, which does not give away its row's id. */
  shortOf(cursor: string): string;
  within(period: Period): Sql;
  order: Sql;
}

export function newestFirst(time: Sql, id: Sql): Keyset {
  return keyset(time, id, sql`<`, sql`desc`, "ffffffff-ffff-ffff-ffff-ffffffffffff");
}

export function oldestFirst(time: Sql, id: Sql): Keyset {
  return keyset(time, id, sql`>`, sql`asc`, "00000000-0000-0000-0000-000000000000");
}

function keyset(time: Sql, id: Sql, beyond: Sql, direction: Sql, firstId: string): Keyset {
  return {
    cursor: sql`(extract(epoch from ${time}) * 1000000)::bigint || '_' || ${id}`,
    after(cursor) {
      if (!cursor) return sql`true`;
      const [micros, last] = cursor.split("_");
      const at = sql`(timestamp 'epoch' + ${micros}::bigint * interval '1 microsecond') at time zone 'UTC'`;
      return sql`${time} ${beyond}= ${at} and (${time} ${beyond} ${at} or ${id} ${beyond} ${last}::uuid)`;
    },
    shortOf: (cursor) => cursor.slice(0, -23) + firstId.slice(-23),
    within: ({ since, until }) => all([since && sql`${time} >= ${since}`, until && sql`${time} < ${until}`]),
    order: sql`order by ${time} ${direction}, ${id} ${direction}`,
  };
}

/** A walk along an index, with a filter that no index serves. `table` has an alias, which the other parts use. */
export interface Scan {
  table: Sql;
  alias: Sql;
  keyset: Keyset;
  /** What indexes can serve. */
  along: Sql;
  filter: Sql;
  /** How many rows one page may look at, so that a rare value costs no more than a common one. */
  reach: number;
}

/** A page of the ids that a scan finds. It ends early, with a `next`, where the scan's reach ends. */
export async function scanIds(db: Queryable, scan: Scan, { after, limit }: Paging): Promise<Page<string>> {
  const { table, alias, keyset, along, filter, reach } = scan;
  const rows = await db.query<{ id: string; cursor: string; hit: boolean | null; last: boolean }>(sql`
    select ${alias}.id, ${keyset.cursor} as cursor, ${filter} as hit, nth = ${reach} as last
    from (
      select *, row_number() over (rows unbounded preceding) as nth
      from (select * from ${table} where ${along} and ${keyset.after(after)} ${keyset.order} limit ${reach}) as ${alias}
    ) as ${alias}
    where nth = ${reach} or ${filter} limit ${limit + 1}`);
  const end = rows.length > limit ? rows[limit - 1] : rows.find(({ last }) => last);
  // The row at the end of the reach may be another tenant's.
  const next = end ? (end.hit ? end.cursor : keyset.shortOf(end.cursor)) : null;
  return { items: rows.slice(0, limit).flatMap(({ id, hit }) => (hit ? [id] : [])), next };
}

/** Makes a page of rows that were read with a limit one higher than asked. */
export function toPage<Item>(rows: (Item & { cursor?: string })[], limit: number): Page<Item> {
  const next = rows.length > limit ? rows[limit - 1]!.cursor! : null;
  for (const row of rows) delete row.cursor;
  return { items: rows.slice(0, limit), next };
}

/** The conditions that are there, joined by AND. */
export function all(conditions: readonly (Sql | "" | false | null | undefined)[]): Sql {
  return join([sql`true`, ...conditions.flatMap((one) => (one ? [sql`(${one})`] : []))], " and ");
}

/** `column = value`, or true when there is no value. A null tenant stands for every tenant. */
export function matches(column: Sql, value: string | null | undefined): Sql {
  return value === null || value === undefined ? sql`true` : sql`${column} = ${value}`;
}
