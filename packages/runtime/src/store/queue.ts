import type { StoredEvent } from "@oncepost/core/rules/event";
import type { Suppression } from "@oncepost/core/rules/hindrance";
import type { Database, Queryable } from "./database.js";
import { eventColumns } from "./events.js";
import { sql, type Sql } from "./sql.js";
import { IMPORTED } from "./terms.js";
import { bool, int, nth, text, unnest, uuid } from "./unnest.js";

/** A round of one lane stops at this many bytes of payloads. */
const PAYLOAD_BYTES = 8 * 1024 * 1024;

/** The operations of one step for one tenant. They share an effect, and lanes take turns so that none starves. */
export interface Lane {
  tenant: string;
  rule: string;
  step: string;
}

export function laneKey({ tenant, rule, step }: Lane): string {
  return `${tenant}/${rule}/${step}`;
}

/** An operation, with all that the check before sending needs. */
export interface Operation {
  id: string;
  state: string;
  key: string;
  recipient: string;
  recordId: string | null;
  address: string | null;
  hasParent: boolean;
  renders: number;
  failures: number;
  batchLimit: number | null;
  timedBy: string | null;
  suppressions: Suppression[];
  /** Its fact has been imported as already sent since it was admitted. */
  imported: boolean;
  /** When its event came, in Unix milliseconds. Null if it was put off on purpose, as its delay then says nothing. */
  wantedAt: number | null;
  trace?: string | null;
  event: StoredEvent;
}

export interface Reserved extends Operation {
  /** When its rule first said to wait, in Unix milliseconds. */
  waitingSince: number | null;
}

/** The rows `o` and `e`, for `toOperation`. */
export const operationColumns = (withPayload: Sql): Sql => sql`
  o.id as "operationId", o.state, o.key, o.recipient, o.record_id as "recordId", o.address, o.parent_id is not null as "hasParent", o.renders,
  o.failures, o.batch_limit as "batchLimit", o.timed_by as "timedBy", ${eventColumns(withPayload)},
  case when o.due_at <= o.admitted_at then date_part('epoch', e.received_at) * 1000 end as "wantedAt",
  (select json_agg(json_build_object('category', s.category, 'cause', s.cause)) from oncepost.suppressions s
    where s.tenant = o.tenant and s.address_hash = o.address_hash and s.active) as suppressions,
  ${IMPORTED} as imported`;

export type OperationRow = StoredEvent &
  Omit<Operation, "id" | "event" | "suppressions"> & { operationId: string; suppressions: Suppression[] | null };

export function toOperation<Row extends OperationRow>(row: Row): Omit<Row, "suppressions"> & Operation {
  return { ...row, id: row.operationId, suppressions: row.suppressions ?? [], event: row };
}

/** Queues the pending operations among the rows `o` for their due time, except those whose parent has yet to be accepted. */
export function queueing(rows: Sql): Sql {
  return sql`
    insert into oncepost.queue (operation_id, tenant, rule, step, due_at)
    select o.id, o.tenant, o.rule, o.step, o.due_at from ${rows}
    where o.state = 'pending'
      and (o.parent_id is null or (select state from oncepost.operations where id = o.parent_id) = 'accepted')
    on conflict (operation_id) do update set due_at = excluded.due_at, reserved_until = default, waiting_since = null`;
}

/** Queues those of these operations whose row `o` meets the condition. */
export async function enqueue(tx: Queryable, ids: readonly string[], condition: Sql = sql`true`): Promise<void> {
  if (ids.length === 0) return;
  const given = unnest(ids, { id: uuid((id) => id) });
  await tx.query(queueing(sql`${given} join oncepost.operations o on o.id = given.id and ${condition}`));
}

/** Drops the queue rows of operations that no longer wait to be sent. The caller holds those operations' locks. */
export async function dequeue(tx: Queryable, ids: readonly string[]): Promise<void> {
  await tx.query(sql`
    delete from oncepost.queue where operation_id = any(${ids}::uuid[])
      and (select state from oncepost.operations where id = operation_id) not in ('pending', 'retrying')`);
}

/** The lanes whose first operation is due. It hops from lane to lane in the index, whatever their length. */
export function dueLanes(tx: Queryable, of: "queue" | "inquiries" = "queue"): Promise<Lane[]> {
  const table = of === "queue" ? sql`oncepost.queue` : sql`oncepost.inquiries`;
  return tx.query(sql`
    with recursive lanes as (
      (select tenant, rule, step, due_at from ${table} order by tenant, rule, step, due_at limit 1)
      union all
      select next.* from lanes, lateral (
        select tenant, rule, step, due_at from ${table}
        where (tenant, rule, step) > (lanes.tenant, lanes.rule, lanes.step)
        order by tenant, rule, step, due_at limit 1
      ) as next
    )
    select tenant, rule, step from lanes where due_at <= now()`);
}

export interface Ask extends Lane {
  most: number;
  /** Most steps never read the event's payload, and it is most of the bytes. */
  payloads: boolean;
}

/** Sets due operations aside for ten seconds, so that other dispatchers do not prepare them too. A list for each ask. */
export async function reserve(db: Database, asks: readonly Ask[]): Promise<Reserved[][]> {
  // Without payloads there is nothing to add up, which spares every row a pass through a window.
  const payloads = asks.some((ask) => ask.payloads);
  const bytes = sql`sum(octet_length(e.payload)) filter (where given.payloads)
    over (partition by given.nth rows between unbounded preceding and 1 preceding)`;
  const statement = sql`
    with taken as (
      select * from (
        select given.nth, date_part('epoch', due.waiting_since) * 1000 as "waitingSince",
          ${operationColumns(sql`given.payloads`)}, ${payloads ? bytes : sql`null::bigint`} as bytes
        from ${unnest(asks, {
          tenant: text((a) => a.tenant),
          rule: text((a) => a.rule),
          step: text((a) => a.step),
          most: int((a) => a.most),
          payloads: bool((a) => a.payloads),
          nth,
        })},
        lateral (
          select operation_id, waiting_since from oncepost.queue q
          where q.tenant = given.tenant and q.rule = given.rule and q.step = given.step
            and due_at <= now() and reserved_until <= now()
          order by due_at limit given.most for update skip locked
        ) as due
        join oncepost.operations o on o.id = due.operation_id
        left join oncepost.events e on e.id = o.event_id
      ) as picked
      where coalesce(bytes, 0) < ${PAYLOAD_BYTES}
    ), reserved as (
      update oncepost.queue set reserved_until = now() + interval '10 s'
      where operation_id = any(array(select "operationId" from taken))
    )
    select * from taken`;
  type Row = OperationRow & { nth: number; waitingSince: number | null };
  const rows = await db.transaction((tx) => tx.query<Row>(statement), { routine: true, durable: false, atOnce: true });
  const lists = asks.map((): Reserved[] => []);
  for (const row of rows) lists[row.nth - 1]!.push(toOperation(row));
  return lists;
}

export interface PutBack {
  id: string;
  /** Undefined keeps its place in the lane. */
  inMs?: number | undefined;
  /** Its rule said to wait. */
  waiting?: boolean | undefined;
}

/** Ends a reservation. */
export async function putBack(tx: Queryable, items: readonly PutBack[]): Promise<void> {
  const ids = items.map(({ id }) => id);
  const waiting = items.filter((item) => item.waiting).map(({ id }) => id);
  const inMs = sql`(${items.map((item) => item.inMs ?? null)}::float8[])[array_position(${ids}::uuid[], operation_id)]`;
  await tx.query(sql`
    update oncepost.queue
    set reserved_until = default, due_at = coalesce(now() + ${inMs} * interval '1 ms', due_at),
      waiting_since = case when operation_id = any(${waiting}::uuid[]) then coalesce(waiting_since, now()) else waiting_since end
    where operation_id = any(${ids}::uuid[])`);
}
