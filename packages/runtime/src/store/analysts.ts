import type { Projection } from "@oncepost/core/projections/fold";
import type { Queryable } from "./database.js";
import { NOBODY, PROJECTIONS_COLUMN } from "./feedback.js";
import { matches } from "./pages.js";
import { sql, type Sql } from "./sql.js";
import { ERASED } from "./terms.js";

/** The most ids in one round of publishing, which bounds its memory. A round takes whole rows, so it may have more. */
export const ROUND_IDS = 20_000;
const PAGE_IDS = 5000;

/** One message, with the schema's field names. Times are Unix milliseconds. */
export interface MessageRow {
  id: string;
  erased: boolean;
  state: string;
  projections: Projection[] | null;
}

export interface Round {
  changeIds: number[];
  /** It stopped at its limit. */
  full: boolean;
  messages: MessageRow[];
  decisions: { id: number }[];
}

function ms(column: Sql): Sql {
  return sql`floor(date_part('epoch', ${column}) * 1000)`;
}

/** Has the triggers note changes. Says whether this switched them on after changes had gone unnoted. */
export async function startNoting(tx: Queryable): Promise<boolean> {
  const [off] = await tx.query(sql`select from oncepost.analysts where not noting for update`);
  if (!off) return false;
  await tx.query(sql`select oncepost.note_changes(true)`);
  await tx.query(sql`update oncepost.analysts set leased_until = now()`);
  return (await tx.query(sql`select from oncepost.operations limit 1`)).length > 0;
}

/** Ends the noting once no processor has published for ten minutes, which a rolling deploy never comes to. */
export async function stopNotingIfUnread(tx: Queryable): Promise<void> {
  const [unread] = await tx.query(sql`
    select from oncepost.analysts where noting and leased_until < now() - interval '10 min' for update`);
  if (unread) await tx.query(sql`select oncepost.note_changes(false)`);
}

/**
 * Takes or renews the right to publish, and gives a revision above all before it. It is at least the time, so that it
 * still rises after the database is restored from a backup.
 */
export async function leasePublishing(tx: Queryable, publisher: string): Promise<number | undefined> {
  const [lease] = await tx.query<{ revision: number }>(sql`
    update oncepost.analysts
    set publisher = ${publisher}, leased_until = now() + interval '20 s', revision = greatest(revision + 1, ${ms(sql`now()`)}::bigint)
    where publisher = ${publisher} or leased_until <= now()
    returning revision`);
  return lease?.revision;
}

export async function releasePublishing(db: Queryable, publisher: string): Promise<void> {
  await db.query(sql`update oncepost.analysts set leased_until = now() where publisher = ${publisher}`);
}

/** How many ids wait to be published, counted up to a little over one round. */
export async function waitingChanges(db: Queryable): Promise<number> {
  const [row] = await db.query<{ size: number | null }>(sql`
    select sum(size) as size from (select size from oncepost.changes limit ${ROUND_IDS}) as c`);
  return row!.size ?? 0;
}

/** The oldest changes, with the present state of what they name. A message that changed several times is there once. */
export async function readRound(tx: Queryable): Promise<Round> {
  const changes = await tx.query<{ id: number; total: number }>(sql`
    select id, total from (
      select id, size, sum(size) over (order by id) as total from oncepost.changes order by id limit ${ROUND_IDS}
    ) as c where total - size < ${ROUND_IDS} order by id`);
  const changeIds = changes.map(({ id }) => id);
  const taken = sql`oncepost.changes where id = any(${changeIds}::bigint[])`;
  const [messages, decisions] = await Promise.all([
    tx.query<MessageRow>(sql`
      with refs as (select distinct unnest(refs) as ref from ${taken}), ids as (
        select unnest(operation_ids) as id from ${taken}
        union select ref::uuid from refs where ref ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'
        union select o.id from refs join oncepost.operations o on o.provider_id = refs.ref
      )
      select o.id, ${ERASED} as erased, o.tenant, o.rule, o.step, o.copy,
        o.event_id, o.mailer, o.template, o.template_version, o.state, cardinality(o.attempt_ids) as attempts,
        ${ms(sql`o.created_at`)} as created_at, ${ms(sql`o.due_at`)} as due_at, ${ms(sql`o.accepted_at`)} as accepted_at,
        ${PROJECTIONS_COLUMN}
      from ids join oncepost.operations o using (id) where o.kind = 'email'`),
    tx.query<{ id: number }>(sql`
      select d.id, ${ms(sql`d.decided_at`)} as decided_at, d.tenant, d.rule, d.outcome, d.mode, d.event_id, e.source,
        case when e.type !~ '[@%\\s]' then e.type end as event_type,
        ${ms(sql`e.occurred_at`)} as occurred_at, ${ms(sql`e.received_at`)} as received_at, to_json(d.operation_ids) as operation_ids
      from (select distinct unnest(decision_ids) as id from ${taken} order by 1) as ids
      join oncepost.decisions d using (id) join oncepost.events e on e.id = d.event_id`),
  ]);
  return { changeIds, full: (changes.at(-1)?.total ?? 0) >= ROUND_IDS, messages, decisions };
}

/**
 * Ends a round. If another processor has taken over meanwhile, these messages may have landed on top of its newer
 * ones, so they are noted again.
 */
export async function endRound(db: Queryable, publisher: string, round: Round): Promise<void> {
  const ours = sql`(select publisher = ${publisher} from oncepost.analysts)`;
  const [row] = await db.query<{ ours: boolean }>(sql`
    with done as (delete from oncepost.changes where id = any(${round.changeIds}::bigint[]) and ${ours})
    select ${ours} as ours`);
  if (row!.ours) return;
  const ids = round.messages.map(({ id }) => id);
  await db.query(sql`insert into oncepost.changes (size, operation_ids) values (${ids.length}, ${ids}::uuid[])`);
}

/** The ids of the next page of messages or decisions. */
export async function idsAfter(
  db: Queryable,
  of: "messages" | "decisions",
  tenant: string | null,
  after: string | null,
): Promise<string[]> {
  const from =
    of === "messages"
      ? sql`oncepost.operations t where id > ${after ?? NOBODY}::uuid and kind = 'email'`
      : sql`oncepost.decisions t where id > ${after ?? 0}::bigint`;
  const rows = await db.query<{ id: string }>(sql`
    select id::text from ${from} and ${matches(sql`tenant`, tenant)} order by t.id limit ${PAGE_IDS}`);
  return rows.map(({ id }) => id);
}

export async function noteChanged(tx: Queryable, of: "messages" | "decisions", ids: readonly string[]): Promise<void> {
  const column = of === "messages" ? sql`operation_ids` : sql`decision_ids`;
  await tx.query(sql`insert into oncepost.changes (size, ${column}) values (${ids.length}, ${ids})`);
}
