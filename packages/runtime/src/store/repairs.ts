import type { Queryable } from "./database.js";
import { accept, endDescendants } from "./operations.js";
import { dequeue, enqueue } from "./queue.js";
import type { State } from "./search-operations.js";
import { sql } from "./sql.js";
import { ERASED, IMPORTED } from "./terms.js";

export type Change = "retry" | "cancel" | "settle-sent" | "settle-not-sent";

/** The states from which an operator may make each change. */
export const CHANGEABLE: Record<Change, readonly State[]> = {
  retry: ["failed", "canceled"],
  cancel: ["pending", "retrying", "failed"],
  "settle-sent": ["unknown"],
  "settle-not-sent": ["unknown"],
};

/** Why the operation `o` can no longer be rendered and sent, if it cannot. */
const UNSENDABLE = sql`case
  when o.event_id is null then 'it was imported, so there is no event to render it from'
  when ${ERASED} then 'its recipient was erased'
  when (select payload is null from oncepost.events where id = o.event_id) then 'its event''s payload is gone'
  when (select state in ('canceled', 'skipped') from oncepost.operations where id = o.parent_id)
    then 'the step before it was canceled or skipped'
end`;

export interface Candidate {
  id: string;
  key: string;
  rule: string;
  /** Why the change cannot be made to it. */
  obstacle: string | null;
}

/** Says of each operation whether it can be changed. With `lock`, that stays true until the commit. */
export function weigh(db: Queryable, change: Change, ids: readonly string[], lock: boolean): Promise<Candidate[]> {
  const from = CHANGEABLE[change];
  return db.query(sql`
    select id, key, rule, case
      when state <> all(${from}) then 'it is ' || state || ${`, not ${from.join(" or ")}`}
      when ${change !== "retry"} then null
      when ${IMPORTED} then 'its key was imported as already sent'
      else ${UNSENDABLE}
    end as obstacle
    from oncepost.operations o where id = any(${ids}::uuid[]) order by id ${lock ? sql`for update` : sql``}`);
}

/** Feedback finds its mail by the provider's id, so a second operation with that id would take the first one's. */
export async function providerIdIsTaken(db: Queryable, providerId: string, wantedBy: string): Promise<boolean> {
  const others = await db.query(sql`
    select from oncepost.operations where provider_id = ${providerId} and id <> ${wantedBy} limit 1`);
  return others.length > 0;
}

/** Changes operations that `weigh` has locked and found no obstacle to. */
export function makeChange(
  tx: Queryable,
  change: Change,
  ids: readonly string[],
  providerId?: string,
): Promise<unknown> {
  switch (change) {
    case "retry":
      return retry(tx, ids);
    case "cancel":
      return cancel(tx, ids, "canceled by an operator");
    case "settle-sent":
      return accept(
        tx,
        ids.map((id) => ({ id, providerId: providerId ?? null, reason: "an operator settled it as sent" })),
      );
    case "settle-not-sent":
      return tx.query(sql`
        update oncepost.operations
        set state = 'failed', reason = 'an operator settled it as not sent', request_id = null, updated_at = now()
        where id = any(${ids}::uuid[])`);
  }
}

/** Also revives the steps that were canceled along with them, but none whose recipient has been erased since. */
async function retry(tx: Queryable, ids: readonly string[]): Promise<void> {
  await tx.query(sql`
    with recursive revived as (
      select unnest(${ids}::uuid[]) as id
      union
      select o.id from revived join oncepost.operations o on o.parent_id = revived.id
      where o.state = 'canceled' and o.reason = 'an earlier step was canceled' and not ${ERASED}
    )
    update oncepost.operations
    set state = 'pending', reason = null, failures = 0, batch_limit = null, due_at = greatest(due_at, now()), updated_at = now()
    where id = any(array(select id from revived))`);
  await enqueue(tx, ids);
}

/** Cancels those of the operations that are surely not sent, and the steps that follow them. Gives their ids. */
export async function cancel(tx: Queryable, ids: readonly string[], reason: string): Promise<string[]> {
  const rows = await tx.query<{ id: string }>(sql`
    update oncepost.operations set state = 'canceled', reason = ${reason}, updated_at = now()
    where id = any(${ids}::uuid[]) and state in ('pending', 'retrying', 'failed', 'skipped') returning id`);
  const canceled = rows.map(({ id }) => id);
  if (canceled.length > 0) await Promise.all([dequeue(tx, canceled), endDescendants(tx, canceled, "canceled")]);
  return canceled;
}

/** Makes and queues the next copy of an operation, with a decision that says why. Gives the obstacle, if there is one. */
export async function insertCopy(tx: Queryable, originalId: string, copyId: string): Promise<string | null> {
  const [original] = await tx.query<{ obstacle: string | null }>(sql`
    select case when kind <> 'email' then 'it is not an email' when state <> 'accepted' then 'it is ' || state || ', not accepted'
      else ${UNSENDABLE} end as obstacle
    from oncepost.operations o where id = ${originalId} for update`);
  if (original!.obstacle) return original!.obstacle;
  const made = await tx.query(sql`
    with made as (
      insert into oncepost.operations (id, event_id, parent_id, tenant, rule, key, step, recipient, copy, kind, record_id,
        address, address_hash, mailer, due_at, state)
      select ${copyId}, event_id, parent_id, tenant, rule, key, step, recipient, copy + 1, kind, record_id,
        address, address_hash, mailer, now(), 'pending'
      from oncepost.operations where id = ${originalId}
      on conflict (id) do update set state = 'pending', reason = null, failures = 0, admitted_at = now(), updated_at = now()
      where operations.state = 'skipped'
      returning *
    )
    insert into oncepost.decisions (event_id, tenant, rule, outcome, reason, mode, record_id, key, operation_ids)
    select event_id, tenant, rule, 'admitted', 'an operator asked for another copy', 'replay', record_id, key, array[id]
    from made returning id`);
  if (made.length === 0) return `it has a copy already, ${copyId}, which can be retried or copied in turn`;
  await enqueue(tx, [copyId]);
  return null;
}
