import { outboxRows, wakes } from "@oncepost/schemas/outbox";
import type { Queryable } from "./database.js";
import { laneKey, type Lane } from "./queue.js";
import { sql, type Sql } from "./sql.js";

export interface OutboxRow {
  id: number;
  messages: { key: string; value: Buffer }[];
}

/** A row that is not stored yet, with the lanes that it wakes. */
export interface Wakes extends Omit<OutboxRow, "id"> {
  lanes: Lane[];
}

/** One message for each lane, keyed by one of its resources so that dispatchers take turns. */
export function wakesFor(due: readonly (Lane & { resource: string })[]): Wakes {
  const distinct = [...new Map(due.map((one) => [laneKey(one), one])).values()];
  const lanes = distinct.map(({ tenant, rule, step }) => ({ tenant, rule, step }));
  return { lanes, messages: distinct.map((one) => ({ key: one.resource, value: wakes.encode(one) })) };
}

/** Writes the row where the condition holds, and returns its id. */
export function writingOutbox({ messages }: Wakes, condition: Sql): Sql {
  return sql`
    insert into oncepost.outbox (messages) select ${outboxRows.encode({ messages })} where ${condition} returning id`;
}

/** Rows that their writer should have relayed by now. There is no cursor, as ids are not drawn in commit order. */
export async function readStrandedOutbox(db: Queryable): Promise<OutboxRow[]> {
  const rows = await db.query<{ id: number; messages: Buffer }>(sql`
    select id, messages from oncepost.outbox where created_at < now() - interval '5 s' order by id limit 500`);
  return rows.map(({ id, messages }) => ({ id, messages: outboxRows.decode(messages).messages }));
}

export async function deleteOutbox(db: Queryable, ids: readonly number[]): Promise<void> {
  if (ids.length > 0) await db.query(sql`delete from oncepost.outbox where id = any(${ids}::bigint[])`);
}
