import { FINAL_KINDS } from "@oncepost/core/projections/feedback";
import type { Queryable } from "./database.js";
import { OF_MESSAGE, OF_RECIPIENT } from "./feedback.js";
import type { Lane } from "./queue.js";
import { sql, type Sql } from "./sql.js";
import { ERASED } from "./terms.js";

const SWEPT = 5000;

const HAS_FINAL_FEEDBACK = sql`(
  select true from oncepost.feedback f where ${OF_MESSAGE} and ${OF_RECIPIENT} and f.kind = any(${FINAL_KINDS}) limit 1
) is not null`;

export interface Inquiry {
  id: string;
  providerId: string;
}

function ago(ms: number): Sql {
  return sql`now() - ${ms}::float8 * interval '1 ms'`;
}

function inLane({ tenant, rule, step }: Lane): Sql {
  return sql`tenant = ${tenant} and rule = ${rule} and step = ${step}`;
}

/**
 * Notes the mail that has come of age since the last sweep without final feedback, and drops what is too old to ask
 * about. Each message is looked at once, however long the history. Says whether there is more to do at once.
 */
export async function sweepAccepted(tx: Queryable, afterMs: number, untilMs: number): Promise<boolean> {
  const [row] = await tx.query<{ more: boolean }>(sql`
    with mark as (
      select accepted_at, operation_id from oncepost.reconciled for update skip locked
    ), aged as (
      select o.id, o.tenant, o.rule, o.step, o.accepted_at, o.provider_id is not null and not ${HAS_FINAL_FEEDBACK} as silent
      from mark, lateral (
        select * from oncepost.operations
        where kind = 'email' and accepted_at is not null and (accepted_at, id) > (mark.accepted_at, mark.operation_id)
          and accepted_at > ${ago(untilMs)}
          -- An open transaction may yet commit an acceptance that bears the time of its start.
          and accepted_at < (
            select least(${ago(afterMs)}, min(xact_start)) from pg_stat_activity
            where datname = current_database() and application_name = 'oncepost')
        order by accepted_at, id limit ${SWEPT}
      ) as o
    ), noted as (
      insert into oncepost.inquiries (operation_id, tenant, rule, step, accepted_at)
      select id, tenant, rule, step, accepted_at from aged where silent on conflict do nothing
    ), moved as (
      update oncepost.reconciled set accepted_at = last.accepted_at, operation_id = last.id
      from (select accepted_at, id from aged order by accepted_at desc, id desc limit 1) as last
    ), dropped as (
      delete from oncepost.inquiries where operation_id = any(array(
        select operation_id from oncepost.inquiries where accepted_at < ${ago(untilMs)} limit ${SWEPT} for update skip locked))
      returning 1
    )
    select ${SWEPT} in ((select count(*) from aged), (select count(*) from dropped)) as more`);
  return row!.more;
}

/**
 * Takes due inquiries, and sets each for four times its age. Those that feedback has answered meanwhile are dropped, and
 * so are those of an erased person, since the answer would bring the address back.
 */
export async function takeInquiries(
  tx: Queryable,
  lane: Lane,
  most: number,
): Promise<{ due: number; open: Inquiry[] }> {
  const due = await tx.query<Inquiry & { answered: boolean }>(sql`
    with due as (
      select o.id, o.provider_id as "providerId", o.provider_id is null or ${ERASED} or ${HAS_FINAL_FEEDBACK} as answered
      from (
        select operation_id from oncepost.inquiries where ${inLane(lane)} and due_at <= now()
        order by due_at limit ${most} for update skip locked
      ) as i
      join oncepost.operations o on o.id = i.operation_id
    ), dropped as (
      delete from oncepost.inquiries where operation_id = any(array(select id from due where answered))
    ), put_off as (
      update oncepost.inquiries set due_at = now() + 3 * (now() - accepted_at)
      where operation_id = any(array(select id from due where not answered))
    )
    select * from due`);
  return { due: due.length, open: due.filter(({ answered }) => !answered) };
}

/** For inquiries that were taken and not made. */
export async function returnInquiries(db: Queryable, inquiries: readonly Inquiry[]): Promise<void> {
  await db.query(sql`
    update oncepost.inquiries set due_at = now() where operation_id = any(${inquiries.map(({ id }) => id)}::uuid[])`);
}

/** For a lane whose provider cannot be asked. Says whether there are more. */
export async function dropInquiries(db: Queryable, lane: Lane): Promise<boolean> {
  const [row] = await db.query<{ more: boolean }>(sql`
    with dropped as (
      delete from oncepost.inquiries
      where operation_id = any(array(select operation_id from oncepost.inquiries where ${inLane(lane)} limit ${SWEPT}))
      returning 1
    )
    select count(*) = ${SWEPT} as more from dropped`);
  return row!.more;
}
