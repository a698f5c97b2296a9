import { obtain } from "@oncepost/core/collections";
import type { Queryable } from "./database.js";
import { join, sql, Sql } from "./sql.js";
import { text, unnest } from "./unnest.js";

/** The tenant of the rows that count all tenants together. */
const ALL = "*";

const FIGURES = [
  ...["events", "feedback", "undecided", "admitted", "duplicate", "skipped"],
  ...["o.accepted", "o.waiting", "o.failed", "o.unknown", "o.skipped", "o.canceled"],
] as const;
export type Figure = (typeof FIGURES)[number];
/** While a minute has any of these, its figures can still change. */
const UNFINISHED: readonly Figure[] = ["undecided", "o.waiting", "o.failed", "o.unknown"];

/** Latencies are counted in buckets, each this much wider than the last, from 5 ms to over a day. */
export const LATENCY = { firstMs: 5, ratio: Math.SQRT2, buckets: 50 };

/** Gives every minute of the last week its row, from the first event on, to be counted just after it ends. */
export async function openMinutes(db: Queryable): Promise<void> {
  await db.query(sql`
    insert into oncepost.figures (tenant, minute, check_at, counts)
    select ${ALL}, minute, minute + interval '65 s', '{}'
    from generate_series(
      date_trunc('minute', greatest(now() - interval '7 days', coalesce(
        (select max(minute) + interval '1 min' from oncepost.figures where tenant = ${ALL}),
        (select min(received_at) from oncepost.events),
        now()
      ))), now(), interval '1 min') as minute
    on conflict do nothing`);
}

/** The newest minutes that are due to be counted or, for someone who is looking, the newest that are still open. */
export async function minutesToCount(db: Queryable, which: "due" | "latest"): Promise<Date[]> {
  const rows = await db.query<{ minute: Date }>(sql`
    select minute from oncepost.figures
    where ${which === "due" ? sql`check_at <= now()` : sql`check_at is not null and minute > now() - interval '5 min'`}
      and tenant = ${ALL}
    order by minute desc limit 50`);
  return rows.map(({ minute }) => minute);
}

/** Counts one minute afresh. While it has unfinished work, it is counted again ever less often. */
export async function countMinute(tx: Queryable, minute: Date, moreInKafka: boolean): Promise<void> {
  const within = (time: Sql): Sql => sql`${time} >= ${minute} and ${time} < ${minute}::timestamptz + interval '1 min'`;
  const rows = await tx.query<{ tenant: string; figure: Figure; bucket: number | null; count: number }>(sql`
    select tenant, unnest(array_remove(figures, null)) as figure, null::int as bucket, count(*) from (
      select tenant, case when is_feedback then '{feedback}' else 'events'::text || coalesce(
        (select array_agg(case when mode = 'live' then outcome end) from oncepost.decisions where event_id = e.id),
        '{undecided}') end as figures
      from oncepost.events e where ${within(sql`received_at`)}
    ) as events group by tenant, figures
    union all
    select tenant, 'o.' || case when state in ('pending', 'sending', 'retrying') then 'waiting' else state end,
      case when state = 'accepted' and copy = 0 then floor(ln(greatest(1, date_part('epoch', accepted_at - case
        when due_at > admitted_at then due_at else (select received_at from oncepost.events where id = o.event_id)
      end) * 1000 / ${LATENCY.firstMs})) / ${Math.log(LATENCY.ratio)})::int end, count(*)
    from oncepost.operations o where ${within(sql`created_at`)} and event_id is not null group by 1, 2, 3`);

  const counts = new Map<string, number[]>();
  for (const { tenant, figure, bucket, count } of rows) {
    for (const owner of [tenant, ALL]) {
      const slots = obtain(counts, owner, () => new Array<number>(FIGURES.length + LATENCY.buckets).fill(0));
      slots[FIGURES.indexOf(figure)]! += count;
      if (bucket !== null) slots[FIGURES.length + Math.min(bucket, LATENCY.buckets - 1)]! += count;
    }
  }
  const unfinished = moreInKafka || rows.some(({ figure }) => UNFINISHED.includes(figure));
  await Promise.all([
    tx.query(sql`
      insert into oncepost.figures (tenant, minute, counts)
      select tenant, ${minute}, counts::int[]
      from ${unnest([...counts], { tenant: text(([tenant]) => tenant), counts: text(([, slots]) => `{${slots}}`) })}
      order by tenant on conflict (tenant, minute) do update set counts = excluded.counts`),
    tx.query(sql`
      update oncepost.figures set check_at = case
        when now() < minute + interval '65 s' then minute + interval '65 s'
        when ${unfinished} then now() + (now() - minute) / 4
      end
      where tenant = ${ALL} and minute = ${minute}`),
  ]);
}

export interface Sums {
  of(figure: Figure): number;
  latencies: number[];
}

/** Sums the minutes since a time, in steps. Gives the sums of the step that starts at a time, or with null of all. */
export async function sumFigures(
  db: Queryable,
  tenant: string | null,
  since: Date,
  stepMs: number,
): Promise<(at: number | null) => Sums> {
  const sums = Array.from(
    { length: FIGURES.length + LATENCY.buckets },
    (_, at) => new Sql([`sum(counts[${at + 1}])`], []),
  );
  const rows = await db.query<{ at: Date; sums: number[] }>(sql`
    select date_bin(${stepMs} * interval '1 ms', minute, ${since}) as at, json_build_array(${join(sums, ", ")}) as sums
    from oncepost.figures where tenant = ${tenant ?? ALL} and minute >= ${since} and counts <> '{}' group by 1`);
  return (at) => {
    const wanted = rows.filter((row) => at === null || row.at.getTime() === at);
    const total = sums.map((_, slot) => wanted.reduce((sum, row) => sum + row.sums[slot]!, 0));
    return { of: (figure) => total[FIGURES.indexOf(figure)]!, latencies: total.slice(FIGURES.length) };
  };
}
