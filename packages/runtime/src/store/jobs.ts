import { digest } from "@oncepost/core/identity";
import type { Queryable } from "./database.js";
import { matches, newestFirst, toPage, type Page, type Paging } from "./pages.js";
import { jsonb, sql } from "./sql.js";

/** How many things came to one outcome for one reason. */
export interface Tally {
  outcome: string;
  reason: string | null;
  count: number;
  examples: { id: string; label: string }[];
}

export interface Progress {
  done: number;
  total: number | null;
  tally: Tally[];
}

export interface Job<Params = Record<string, unknown>> extends Progress {
  id: string;
  kind: string;
  /** Null for every tenant. */
  tenant: string | null;
  params: Params;
  preview: boolean;
  confirmedAs: string | null;
  state: "queued" | "running" | "done" | "failed" | "canceled";
  error: string | null;
  createdBy: string | null;
  reason: string | null;
  createdAt: Date;
  finishedAt: Date | null;
}

export interface NewJob {
  kind: string;
  tenant: string | null;
  params?: object;
  /** Never shown, and dropped when the job ends. */
  secret?: string;
  preview?: boolean;
  createdBy: string;
  reason?: string | undefined;
}

export interface Lease {
  id: string;
  lease: number;
}

export interface LeasedJob<Params = unknown, Cursor = unknown> extends Job<Params>, Lease {
  secret: string | null;
  asOf: Date;
  cursor: Cursor | null;
  failures: number;
}

const COLUMNS = sql`
  j.id, j.kind, j.tenant, j.params, j.preview, j.state, j.done, j.total, j.tally, j.error, j.reason,
  j.created_by as "createdBy", j.created_at as "createdAt", j.finished_at as "finishedAt",
  (select id from oncepost.jobs sequel where sequel.confirms = j.id) as "confirmedAs"`;
const LEASE_END = sql`now() + interval '15 s'`;

export async function insertJob(db: Queryable, job: NewJob): Promise<Job> {
  const [made] = await db.query<Job>(sql`
    insert into oncepost.jobs as j (kind, tenant, params, secret, preview, created_by, reason)
    values (${job.kind}, ${job.tenant}, ${jsonb(job.params ?? {})}, ${job.secret}, ${job.preview ?? false},
      ${job.createdBy}, ${job.reason})
    returning ${COLUMNS}`);
  return made!;
}

/** Makes the job that carries out a preview, or gives the one that already does. */
export async function confirmJob(
  db: Queryable,
  previewId: string,
  { createdBy, reason, params }: Pick<NewJob, "createdBy" | "reason" | "params">,
): Promise<Job> {
  const [job] = await db.query<Job>(sql`
    insert into oncepost.jobs as j (kind, tenant, params, confirms, as_of, total, created_by, reason)
    select kind, tenant, params || ${jsonb(params)}, id, as_of, done, ${createdBy}, coalesce(${reason}, reason)
    from oncepost.jobs where id = ${previewId}
    on conflict (confirms) do update set confirms = excluded.confirms
    returning ${COLUMNS}`);
  return job!;
}

export async function readJob(db: Queryable, tenant: string | null, id: string): Promise<Job | undefined> {
  const [job] = await db.query<Job>(sql`
    select ${COLUMNS} from oncepost.jobs j where id = ${id} and ${matches(sql`tenant`, tenant)}`);
  return job;
}

export async function listJobs(
  db: Queryable,
  filter: { tenant: string | null; kind: string | undefined },
  { after, limit }: Paging,
): Promise<Page<Job>> {
  const keyset = newestFirst(sql`created_at`, sql`id`);
  const rows = await db.query<Job>(sql`
    select ${COLUMNS}, ${keyset.cursor} as cursor from oncepost.jobs j
    where ${matches(sql`tenant`, filter.tenant)} and ${matches(sql`kind`, filter.kind)} and ${keyset.after(after)}
    order by created_at desc, id desc limit ${limit + 1}`);
  return toPage(rows, limit);
}

/** Waits for a page that is being written, so that nothing changes after this commits. Gives nothing if it had ended. */
export async function cancelJob(db: Queryable, id: string): Promise<Job | undefined> {
  const [job] = await db.query<Job>(sql`
    update oncepost.jobs j set state = 'canceled', finished_at = now(), run_at = null, secret = null
    where id = ${id} and finished_at is null returning ${COLUMNS}`);
  return job;
}

/** Gives a scheduled kind its row, or takes it off the schedule. A shorter interval than before holds at once. */
export async function scheduleJob(db: Queryable, kind: string, everyMs: number | undefined): Promise<void> {
  const id = digest("scheduled", kind);
  if (everyMs === undefined) await db.query(sql`delete from oncepost.jobs where id = ${id}`);
  else
    await db.query(sql`
      insert into oncepost.jobs (id, kind) values (${id}, ${kind})
      on conflict (id) do update set run_at = least(jobs.run_at, jobs.finished_at + ${everyMs}::float8 * interval '1 ms')`);
}

/** Takes the job that is due longest. A scheduled one starts its count again, and keeps its cursor. */
export async function leaseJob(db: Queryable, kinds: readonly string[]): Promise<LeasedJob | undefined> {
  const [job] = await db.query<LeasedJob>(sql`
    update oncepost.jobs j
    set state = 'running', run_at = ${LEASE_END}, lease = lease + 1, finished_at = null,
      as_of = case when finished_at is null then as_of else now() end,
      done = case when finished_at is null then done else 0 end,
      tally = case when finished_at is null then tally else '[]' end
    where id = (
      select id from oncepost.jobs where run_at <= now() and kind = any(${kinds})
      order by run_at limit 1 for update skip locked
    )
    returning ${COLUMNS}, j.lease, j.secret, j.as_of as "asOf", j.cursor, j.failures`);
  return job;
}

/** Extends a lease, and says whether it still holds. In a transaction, it then holds until the commit. */
export async function renewLease(db: Queryable, { id, lease }: Lease): Promise<boolean> {
  const held = await db.query(sql`
    update oncepost.jobs set run_at = ${LEASE_END} where id = ${id} and lease = ${lease} and state = 'running' returning id`);
  return held.length > 0;
}

export async function saveProgress(
  tx: Queryable,
  id: string,
  cursor: unknown,
  progress: Progress & Pick<LeasedJob, "failures">,
): Promise<void> {
  await tx.query(sql`
    update oncepost.jobs
    set cursor = ${jsonb(cursor)}, done = ${progress.done}, total = ${progress.total}, tally = ${jsonb(progress.tally)},
      failures = ${progress.failures}, error = case when ${progress.failures > 0} then error end
    where id = ${id}`);
}

export interface JobEnd {
  /** `queued` leaves the rest for later. */
  state: "queued" | "done" | "failed";
  error?: string;
  /** When it runs next, if ever. */
  againInMs: number | undefined;
}

export async function endLease(
  db: Queryable,
  { id, lease }: Lease,
  { state, error, againInMs }: JobEnd,
): Promise<void> {
  const ended = state !== "queued";
  await db.query(sql`
    update oncepost.jobs
    set state = ${state}, error = left(${error}, 2000), run_at = now() + ${againInMs}::float8 * interval '1 ms',
      failures = case when ${ended} then 0 else failures + ${error ? 1 : 0} end,
      finished_at = case when ${ended} then now() end, secret = case when not ${ended} then secret end
    where id = ${id} and lease = ${lease} and state = 'running'`);
}
