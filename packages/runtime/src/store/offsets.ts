import type { Queryable } from "./database.js";
import { sql } from "./sql.js";
import { int, unnest } from "./unnest.js";

export interface Advance {
  partition: number;
  from: number;
  to: number;
}

/** The next offset to apply, by partition. A partition that is absent has not been opened yet. */
export async function readOffsets(db: Queryable, topic: string): Promise<Map<number, number>> {
  const rows = await db.query<{ partition: number; next: number }>(sql`
    select partition, next_offset as next from oncepost.offsets where topic = ${topic}`);
  return new Map(rows.map(({ partition, next }) => [partition, next]));
}

/** Moves the offsets only from where they were read, and holds their locks. That is what fences a zombie. */
export async function advanceOffsets(tx: Queryable, topic: string, advances: readonly Advance[]): Promise<void> {
  await tx.query(sql`
    with wanted as (
      select * from ${unnest(advances, { partition: int((a) => a.partition), was: int((a) => a.from), next: int((a) => a.to) })}
    ), moved as (
      insert into oncepost.offsets (topic, partition, next_offset)
      select ${topic}, partition, next from wanted order by partition
      on conflict (topic, partition) do update set next_offset = excluded.next_offset
      where offsets.next_offset = (select was from wanted where wanted.partition = excluded.partition)
      returning partition
    )
    select oncepost.refuse('Another processor has moved the offsets') from moved having count(*) < ${advances.length}`);
}

/** Lets these partitions be applied, from their start. */
export async function openPartitions(db: Queryable, topic: string, partitions: readonly number[]): Promise<void> {
  await db.query(sql`
    insert into oncepost.offsets (topic, partition) select ${topic}, unnest(${partitions}::integer[]) on conflict do nothing`);
}
