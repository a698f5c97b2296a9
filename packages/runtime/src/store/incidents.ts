import type { Queryable } from "./database.js";
import { sql } from "./sql.js";

export const INCIDENT_KINDS = ["restored", "expired", "recreated"] as const;
export type IncidentKind = (typeof INCIDENT_KINDS)[number];

export interface End {
  topic: string;
  partition: number;
  offset: number;
}

export interface Incident {
  id: string;
  kind: IncidentKind;
  detail: string;
  detectedAt: Date;
  /** Records that the processor has yet to read again after a restore. */
  unread: number;
}

export async function openIncident(
  db: Queryable,
  kind: IncidentKind,
  detail: string,
  ends: readonly End[] = [],
): Promise<void> {
  await db.query(sql`
    insert into oncepost.incidents (kind, detail, ends) values (${kind}, ${detail}, ${JSON.stringify(ends)})
    on conflict do nothing`);
}

export function openIncidents(db: Queryable): Promise<Incident[]> {
  return db.query(sql`
    select id, kind, detail, detected_at as "detectedAt",
      (select coalesce(sum(greatest(0, e.offset - coalesce(o.next_offset, 0))), 0)::bigint
        from jsonb_to_recordset(ends) as e (topic text, partition integer, "offset" bigint)
        left join oncepost.offsets o using (topic, partition)) as unread
    from oncepost.incidents where resolved_at is null order by detected_at`);
}

export async function resolveIncidents(tx: Queryable, ids: readonly string[]): Promise<void> {
  await tx.query(sql`update oncepost.incidents set resolved_at = now() where id = any(${ids}::uuid[])`);
}

/** `incarnation` changes with any restore: either the server restarts, or the tables are made anew. */
const HALT = sql`
  select concat_ws('/', pg_postmaster_start_time(), pg_relation_filenode('oncepost.offsets'),
      (select oid from pg_database where datname = current_database())) as incarnation,
    exists (select from oncepost.incidents where kind = 'restored' and resolved_at is null) as halted`;

export async function readHalt(db: Queryable): Promise<{ incarnation: string; halted: boolean }> {
  const [row] = await db.query<{ incarnation: string; halted: boolean }>(HALT);
  return row!;
}

/** Fails the transaction on a database that is halted, or is not the incarnation that was checked. */
export async function refuseIfRestored(tx: Queryable, checked: string | undefined): Promise<void> {
  await tx.query(sql`
    select oncepost.refuse('Postgres may have been restored from a backup') from (${HALT}) as halt
    where halted or incarnation is distinct from ${checked}`);
}

export async function hasAttempt(db: Queryable, id: string): Promise<boolean> {
  return (await db.query(sql`select from oncepost.attempts where id = ${id}`)).length > 0;
}
