import type { Queryable } from "./database.js";
import {
  cancelNamedAfter,
  eraseFromRequests,
  eraseFromSuppressions,
  eraseLetters,
  erasePayloads,
  type Person,
} from "./erasure.js";
import { all, matches } from "./pages.js";
import { join, Sql, sql } from "./sql.js";

/** A table that can hold an address. */
interface Place {
  table: string;
  /** Text and jsonb columns, in which the address is replaced. */
  columns: string[];
  /** How many rows to take at a time, by `id`. Without it, the table is small and is done at once. */
  page?: number;
  /** What goes whole, before the text is redacted, and the words for it. */
  whole?: [outcome: string, erase: (tx: Queryable, where: Sql, person: Person) => Promise<number>];
}

function eraseMessages(tx: Queryable, where: Sql, { mentions }: Person): Promise<number> {
  return eraseFromRequests(tx, sql`${where} and body ~* ${mentions.rough}`, (_, message) => mentions.areIn(message));
}

/** Operations come first, so that no canceled one keeps a payload alive. */
const PLACES: Place[] = [
  {
    table: "operations",
    columns: ["key", "recipient", "record_id", "reason", "result"],
    page: 20_000,
    whole: ["unsent operations canceled", cancelNamedAfter],
  },
  { table: "events", columns: ["provider_id", "resource"], page: 2000, whole: ["payloads erased", erasePayloads] },
  { table: "attempts", columns: ["reason", "answer"], page: 1000, whole: ["other messages erased", eraseMessages] },
  { table: "dead_letters", columns: ["cause", "record_id"], page: 1000, whole: ["payloads erased", eraseLetters] },
  { table: "decisions", columns: ["key", "record_id", "reason"], page: 20_000 },
  { table: "parked", columns: ["reason", "record_id"] },
  {
    table: "suppressions",
    columns: ["cause"],
    whole: ["suppressions kept, without the address", eraseFromSuppressions],
  },
  { table: "pauses", columns: ["reason"] },
  { table: "rejections", columns: ["samples"] },
  { table: "jobs", columns: ["params", "cursor", "tally", "reason", "error"] },
  { table: "audit", columns: ["reason", "detail"], page: 20_000 },
];

export interface SweepCursor {
  place: number;
  after: string | null;
}

export interface SweepPage extends SweepCursor {
  /** The last id in it, or null when it runs to the table's end. */
  last: string | null;
  /** About how many rows it has. */
  rows: number;
}

/** Only this file's own names ever become SQL this way. */
function name(text: string): Sql {
  return new Sql([text], []);
}

/** About how many rows a sweep passes. */
export async function sweepSize(db: Queryable): Promise<number> {
  const [row] = await db.query<{ rows: number }>(sql`
    select coalesce(sum(greatest(reltuples, 0)), 0)::bigint as rows from pg_class
    where relnamespace = 'oncepost'::regnamespace and relname = any(${PLACES.filter(({ page }) => page).map(({ table }) => table)})`);
  return row!.rows;
}

/** The page that starts at the cursor, or nothing when the sweep is over. */
export async function sweepPage(db: Queryable, cursor: SweepCursor): Promise<SweepPage | undefined> {
  const place = PLACES[cursor.place];
  if (!place?.page) return place && { ...cursor, last: null, rows: 0 };
  const [end] = await db.query<{ last: string }>(sql`
    select id::text as last from oncepost.${name(place.table)} where ${all([cursor.after && sql`id > ${cursor.after}`])}
    order by id offset ${place.page - 1} limit 1`);
  return { ...cursor, last: end?.last ?? null, rows: end ? place.page : 0 };
}

/** Takes the person out of one page, and says what it found. */
export async function sweep(
  tx: Queryable,
  page: SweepPage,
  person: Person,
): Promise<{ outcome: string; count: number }[]> {
  const place = PLACES[page.place]!;
  const where = all([
    matches(sql`tenant`, person.tenant),
    page.after && sql`id > ${page.after}`,
    page.last && sql`id <= ${page.last}`,
  ]);
  const whole = place.whole ? [{ outcome: place.whole[0], count: await place.whole[1](tx, where, person) }] : [];
  return [...whole, { outcome: "mentions redacted", count: await redact(tx, place, where, person) }];
}

async function redact(tx: Queryable, place: Place, where: Sql, { mentions }: Person): Promise<number> {
  const table = sql`oncepost.${name(place.table)}`;
  const texts = join(
    place.columns.map((column) => sql`${name(column)}::text collate "C"`),
    ", ",
  );
  const suspects = await tx.query<{ ctid: string; texts: (string | null)[] }>(sql`
    select ctid, array[${texts}] as texts from ${table}
    where ${where} and concat_ws(' ', ${texts}) ~* ${mentions.rough} for update`);
  let count = 0;
  for (const { ctid, texts } of suspects) {
    const changes = texts.flatMap((text, at) =>
      text && mentions.areIn(text) ? [sql`${name(place.columns[at]!)} = ${mentions.redact(text)}`] : [],
    );
    if (changes.length > 0) await tx.query(sql`update ${table} set ${join(changes, ", ")} where ctid = ${ctid}::tid`);
    count += changes.length;
  }
  return count;
}
