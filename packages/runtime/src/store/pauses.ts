import type { Queryable } from "./database.js";
import { sql } from "./sql.js";

export interface Pause {
  kind: "rule" | "mailer";
  /** Empty for every tenant. */
  tenant: string;
  name: string;
}

export function activePauses(db: Queryable): Promise<Pause[]> {
  return db.query(sql`select kind, tenant, name from oncepost.pauses where until is null or until > now()`);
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
