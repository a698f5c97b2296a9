import { causeOf } from "./causes.js";
import type { Queryable } from "./database.js";
import { matches, newestFirst, toPage, type Page, type Paging } from "./pages.js";
import { holdsFor } from "./pauses.js";
import { NEXT_TRY, PAUSED } from "./search-operations.js";
import { sql, type Sql } from "./sql.js";

export type WorkList = "parked" | "dead-letters" | "retrying" | "failed" | "unknown";

interface WorkItem {
  id: string;
  tenant: string;
  eventId: string | null;
  rule: string | null;
  label: string;
  address: string | null;
  reason: string;
  tries: number | null;
  since: Date;
  nextTryAt: Date | null;
}

interface WorkGroup {
  cause: string;
  rule: string | null;
  count: number;
  oldestAt: Date;
}

/** A list's rows, in a WorkItem's columns. Look-ups are subqueries, so that only the rows shown pay for them. */
function rowsOf(list: WorkList): Sql {
  const event = sql`(select type || ' ' || coalesce(w.record_id, resource) from oncepost.events where id = w.event_id)`;
  if (list === "parked")
    return sql`
      select event_id as id, tenant, event_id as "eventId", rules[1] as rule, ${event} as label, null as address, reason,
        tries, parked_at as since,
        (select retry_at from oncepost.parked_resources r where (r.tenant, r.resource) = (w.tenant, w.resource)) as "nextTryAt"
      from oncepost.parked w`;
  if (list === "dead-letters")
    return sql`
      select id, tenant, event_id as "eventId", rule, coalesce(${event}, btrim('unreadable ' || source)) as label,
        null as address, cause as reason, null as tries, created_at as since, null as "nextTryAt"
      from oncepost.dead_letters w where resolved_at is null`;
  return sql`
    select id, tenant, event_id as "eventId", rule, key as label, address, reason, cardinality(attempt_ids) as tries,
      troubled_at as since, ${NEXT_TRY} as "nextTryAt"
    from oncepost.operations o where trouble = ${list}`;
}

export async function listWork(
  db: Queryable,
  list: WorkList,
  filter: { tenant: string | null; rule?: string; cause?: string },
  { after, limit }: Paging,
): Promise<Page<WorkItem> & { groups: WorkGroup[] }> {
  const keyset = newestFirst(sql`since`, sql`id`);
  const rows = sql`(${rowsOf(list)}) as work where ${matches(sql`tenant`, filter.tenant)}`;
  const [groups, items] = await Promise.all([
    db.query<WorkGroup>(sql`
      select ${causeOf(sql`reason`)} as cause, rule, sum(count)::bigint as count, min(oldest) as "oldestAt"
      from (select reason, rule, count(*), min(since) as oldest from ${rows} group by reason, rule) as reasons
      group by 1, 2 order by count desc, 1 limit 100`),
    db.query<WorkItem>(sql`
      select *, ${keyset.cursor} as cursor from ${rows} and ${keyset.after(after)}
        and ${matches(sql`rule`, filter.rule)} and ${matches(causeOf(sql`reason`), filter.cause)}
      ${keyset.order} limit ${limit + 1}`),
  ]);
  return { groups, ...toPage(items, limit) };
}

export async function dismissDeadLetter(
  db: Queryable,
  tenant: string | null,
  id: string,
): Promise<{ tenant: string; eventId: string | null } | undefined> {
  const [letter] = await db.query<{ tenant: string; eventId: string | null }>(sql`
    update oncepost.dead_letters set resolved_at = coalesce(resolved_at, now())
    where id = ${id} and ${matches(sql`tenant`, tenant)} returning tenant, event_id as "eventId"`);
  return letter;
}

export interface Waiting {
  count: number;
  oldestAt: Date | null;
}

type Pile = Exclude<WorkList, "dead-letters"> | "deadLetters" | "pending" | "due" | "outbox" | "paused";

/** How much waits in each place, and since when. `due` leaves out what is paused or has a later time. */
export async function readBacklog(db: Queryable, tenant: string | null): Promise<(pile: Pile) => Waiting> {
  const ours = matches(sql`tenant`, tenant);
  const rows = await db.query<Waiting & { pile: Pile }>(sql`
    with lanes as (
      select tenant, rule, step, count(*), count(*) filter (where due_at <= now()) as due, min(due_at) as oldest
      from oncepost.queue where ${ours} group by tenant, rule, step
    ), trouble as (
      select trouble as state, count(*), min(troubled_at) from oncepost.operations
      where trouble is not null and ${ours} group by trouble
    )
    select 'parked' as pile, count(*), min(parked_at) as "oldestAt" from oncepost.parked where ${ours}
    union all select 'deadLetters', count(*), min(created_at) from oncepost.dead_letters where resolved_at is null and ${ours}
    union all select 'outbox', count(*), min(created_at) from oncepost.outbox
    union all select 'paused', count(*), min(paused_at) from oncepost.pauses where ${holdsFor(tenant)}
    union all select * from trouble
    union all
    select 'pending', greatest(0, sum(count) - coalesce((select count from trouble where state = 'retrying'), 0))::bigint, null
    from lanes
    union all
    select 'due', coalesce(sum(due), 0)::bigint, min(oldest) from lanes
    where due > 0 and not (
      select ${PAUSED} from oncepost.operations o where id = (
        select operation_id from oncepost.queue q where (q.tenant, q.rule, q.step) = (lanes.tenant, lanes.rule, lanes.step)
        order by due_at limit 1
      )
    )`);
  return (pile) => {
    const { count = 0, oldestAt = null } = rows.find((row) => row.pile === pile) ?? {};
    return { count, oldestAt };
  };
}
