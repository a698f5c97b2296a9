import type { Queryable } from "./database.js";
import { sql, type Sql } from "./sql.js";

export interface Pause {
  kind: "rule" | "mailer";
  /** Empty for every tenant. */
  tenant: string;
  name: string;
}

/** The pause has not ended by itself. */
export const IN_FORCE = sql`(until is null or until > now())`;

export function activePauses(db: Queryable): Promise<Pause[]> {
  return db.query(sql`select kind, tenant, name from oncepost.pauses where ${IN_FORCE}`);
}

/** Pauses a tenant's mailer for a while, after which its mail is tried again. */
export async function pauseAutomatically(db: Queryable, pause: Pause, reason: string, forMs: number): Promise<void> {
  await db.query(sql`
    insert into oncepost.pauses (kind, tenant, name, automatic, reason, until)
    values (${pause.kind}, ${pause.tenant}, ${pause.name}, true, left(${reason}, 2000), now() + ${forMs}::float8 * interval '1 ms')
    on conflict (kind, tenant, name, automatic) do update
    set reason = excluded.reason, until = excluded.until,
      paused_at = case when pauses.until < now() - interval '1 min' then now() else pauses.paused_at end`);
}

/** The pause is in force for this tenant, as one for every tenant is. Null stands for any tenant. */
export function holdsFor(tenant: string | null): Sql {
  return sql`${IN_FORCE} and ${tenant === null ? sql`true` : sql`tenant in (${tenant}, '')`}`;
}

export function listPauses(
  db: Queryable,
  tenant: string | null,
): Promise<(Pause & { automatic: boolean; reason: string; pausedAt: Date; until: Date | null })[]> {
  return db.query(sql`
    select kind, tenant, name, automatic, reason, paused_at as "pausedAt", until from oncepost.pauses
    where ${holdsFor(tenant)} order by paused_at desc`);
}

/** An operator's pause, which lasts until it is ended. */
export async function insertPause(db: Queryable, { kind, tenant, name }: Pause, reason: string): Promise<void> {
  await db.query(sql`
    insert into oncepost.pauses (kind, tenant, name, automatic, reason) values (${kind}, ${tenant}, ${name}, false, ${reason})
    on conflict (kind, tenant, name, automatic) do update set reason = excluded.reason`);
}

/** Says whether there was such a pause. Ending the one for every tenant also ends each tenant's automatic one. */
export async function endPause(db: Queryable, { kind, tenant, name }: Pause): Promise<boolean> {
  const ended = await db.query(sql`
    delete from oncepost.pauses
    where kind = ${kind} and name = ${name} and (tenant = ${tenant} or ${tenant} = '' and automatic) returning name`);
  return ended.length > 0;
}
