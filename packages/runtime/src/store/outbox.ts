import { outboxRows, wakes } from "@oncepost/schemas/outbox";
import type { Queryable } from "./database.js";
import { laneKey, type Lane } from "./queue.js";
import { sql } from "./sql.js";

export interface OutboxRow {
  id: number;
  messages: { key: string; value: Buffer }[];
}

/** Writes one message for each lane that has new work, keyed by one of its resources so that dispatchers take turns. */
export async function writeOutbox(
  tx: Queryable,
  due: readonly (Lane & { resource: string })[],
): Promise<OutboxRow | undefined> {
  if (due.length === 0) return undefined;
  const lanes = new Map(due.map((one) => [laneKey(one), one]));
  const messages = [...lanes.values()].map(({ resource, ...lane }) => ({ key: resource, value: wakes.encode(lane) }));
  const [row] = await tx.query<{ id: number }>(sql`
    insert into oncepost.outbox (messages) values (${outboxRows.encode({ messages })}) returning id`);
  return { id: row!.id, messages };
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
