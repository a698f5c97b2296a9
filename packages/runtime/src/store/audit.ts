import type { Queryable } from "./database.js";
import { matches, newestFirst, toPage, type Page, type Paging, type Period } from "./pages.js";
import { jsonb, sql } from "./sql.js";

/** What an action touched. */
export interface AuditNote {
  /** Null when it concerned every tenant. */
  tenant?: string | null;
  /** The events and operations whose timelines should show it. */
  subjects?: readonly string[];
  detail?: Record<string, unknown>;
}

export interface AuditEntry {
  id: string;
  at: Date;
  actor: string;
  tenant: string | null;
  action: string;
  reason: string | null;
  detail: Record<string, unknown>;
}

export async function insertAudit(
  tx: Queryable,
  {
    actor,
    action,
    reason,
    tenant,
    subjects = [],
    detail = {},
  }: AuditNote & { actor: string; action: string; reason?: string },
): Promise<void> {
  await tx.query(sql`
    with entry as (
      insert into oncepost.audit (actor, tenant, action, reason, detail)
      values (${actor}, ${tenant}, ${action}, ${reason}, ${jsonb(detail)}) returning id, action
    )
    insert into oncepost.touches (subject_id, action, audit_id) select unnest(${subjects}::uuid[]), action, id from entry`);
}

/** Shows a job's work in the timelines of these events or operations. */
export async function touchByJob(
  tx: Queryable,
  jobId: string,
  action: string,
  subjects: readonly string[],
): Promise<void> {
  await tx.query(sql`
    insert into oncepost.touches (subject_id, action, job_id) select unnest(${subjects}::uuid[]), ${action}, ${jobId}`);
}

export async function listAudit(
  db: Queryable,
  filter: Period & { tenant: string | null; actor?: string; action?: string },
  { after, limit }: Paging,
): Promise<Page<AuditEntry>> {
  const keyset = newestFirst(sql`at`, sql`id`);
  const rows = await db.query<AuditEntry>(sql`
    select id, at, actor, tenant, action, reason, detail, ${keyset.cursor} as cursor from oncepost.audit
    where ${matches(sql`tenant`, filter.tenant)} and ${matches(sql`actor`, filter.actor)}
      and ${matches(sql`action`, filter.action)} and ${keyset.within(filter)} and ${keyset.after(after)}
    ${keyset.order} limit ${limit + 1}`);
  return toPage(rows, limit);
}
