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

/** A list that runs newest first, by a time and a UUID. */
export interface Keyset {
  /** To select as `cursor`. It keeps microseconds, which a Date would lose. */
  cursor: Sql;
  after(cursor: string | null | undefined): Sql;
  within(period: Period): Sql;
  order: Sql;
}

export function newestFirst(time: Sql, id: Sql): Keyset {
  return {
    cursor: sql`(extract(epoch from ${time}) * 1000000)::bigint || '_' || ${id}`,
    after(cursor) {
      if (!cursor) return sql`true`;
      const [micros, last] = cursor.split("_");
      const at = sql`(timestamp 'epoch' + ${micros}::bigint * interval '1 microsecond') at time zone 'UTC'`;
      return sql`${time} <= ${at} and (${time} < ${at} or ${id} < ${last}::uuid)`;
    },
    within: ({ since, until }) => all([since && sql`${time} >= ${since}`, until && sql`${time} < ${until}`]),
    order: sql`order by ${time} desc, ${id} desc`,
  };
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
