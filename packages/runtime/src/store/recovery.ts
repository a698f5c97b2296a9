import type { StoredEvent } from "@oncepost/core/rules/event";
import type { Queryable } from "./database.js";
import { accept, type Acceptance } from "./operations.js";
import { sql } from "./sql.js";

const REASON = "may have gone out after the backup from which Postgres was restored";

/**
 * Makes unknown some of the operations that the lost database could have sent before `downSince`, and gives their ids.
 * Each gets an attempt with no request, so nothing repeats it: even a request that was in doubt at the backup may
 * since have been refused, and replaced by one under another key.
 */
export async function doubtUnsent(tx: Queryable, incidentId: string, downSince: Date, most: number): Promise<string[]> {
  const rows = await tx.query<{ id: string }>(sql`
    with unsettled as (
      select operation_id as id from oncepost.queue
      union select id from oncepost.operations where trouble in ('retrying', 'unknown')
      union select id from oncepost.operations where follows
      union select unnest(operation_ids) from oncepost.attempts where check_at is not null
    ), doubted as (
      select o.id, md5(${incidentId}::text || o.id)::uuid as attempt_id
      from unsettled join oncepost.operations o using (id) join oncepost.events e on e.id = o.event_id
      where o.state in ('pending', 'retrying', 'sending', 'unknown')
        and o.request_id is distinct from md5(${incidentId}::text || o.id)::uuid
        and e.received_at <= ${downSince} and o.due_at <= greatest(o.admitted_at, ${downSince})
      limit ${most} for update of o
    ), marked as (
      update oncepost.operations o
      set state = 'unknown', reason = ${REASON}, request_id = attempt_id, attempt_ids = attempt_ids || attempt_id,
        renders = renders + 1, updated_at = now()
      from doubted where o.id = doubted.id
      returning o.id, o.tenant, attempt_id
    ), dequeued as (
      delete from oncepost.queue where operation_id = any(array(select id from marked))
    ), noted as (
      insert into oncepost.attempts (id, request_id, finished_at, tenant, provider, account, idempotency_key,
        operation_ids, outcome, reason, format)
      select attempt_id, attempt_id, now(), tenant, 'none', '', '', array[id], 'unknown', ${REASON}, 'none' from marked
    )
    select id from marked`);
  return rows.map(({ id }) => id);
}

/** Accepts those of the operations that feedback names, and gives how many. */
export async function acceptByFeedback(tx: Queryable, ids: readonly string[]): Promise<number> {
  const heard = await tx.query<Acceptance>(sql`
    select o.id, max(f.message_id) as "providerId", 'feedback shows that it went out' as reason
    from oncepost.operations o join oncepost.feedback f on f.ref = o.id::text and f.tenant in (o.tenant, '')
    where o.id = any(${ids}::uuid[]) group by o.id`);
  await accept(tx, heard);
  return heard.length;
}

export type ParkedEvent = Pick<StoredEvent, "id" | "tenant" | "source" | "type" | "resource" | "isFeedback"> & {
  rules: string[] | null;
};

/** Locks and gives parked events that the lost database could have decided. */
export function parkedBefore(tx: Queryable, downSince: Date): Promise<ParkedEvent[]> {
  return tx.query(sql`
    select e.id, e.tenant, e.source, e.type, e.resource, e.is_feedback as "isFeedback", p.rules
    from oncepost.parked p
    join oncepost.parked_resources r using (tenant, resource)
    join oncepost.events e on e.id = p.event_id
    where e.received_at <= ${downSince}
    order by r.tenant, r.resource for update of r`);
}
