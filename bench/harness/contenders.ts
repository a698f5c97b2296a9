/** How much of a peer's work is grouped: nothing; all but the sends; or the sends too, through the batch endpoint. */
export type Form = "documented" | "batched" | "batch-endpoint";

export interface Contender {
  name: string;
  title: string;
  group: Form | "ours" | "ceiling";
  /** Its module in peers/. Absent for Oncepost. */
  peer?: string;
  /** For a queue whose receiver and worker can run apart: counts the jobs that it has yet to finish. */
  unfinished?: string;
  env?: Record<string, string>;
}

const PG_BOSS = { peer: "pg-boss", unfinished: "select count(*) from pgboss.job where state < 'completed'" };
const GRAPHILE = {
  peer: "graphile",
  unfinished: "select count(*) from graphile_worker.jobs",
  // Its switch for the line that it otherwise logs for each job.
  env: { NO_LOG_SUCCESS: "1" },
};

export const ONCEPOST: Contender = { name: "oncepost", title: "Oncepost", group: "ours" };

export const CONTENDERS: Contender[] = [
  ONCEPOST,
  { name: "oncepost-single", title: "Oncepost, one request per email", group: "ours", env: { RESEND_BATCH_SIZE: "1" } },
  { name: "pg-boss-batched", title: "pg-boss, hand-batched", group: "batched", ...PG_BOSS },
  { name: "graphile-batched", title: "graphile-worker, hand-batched", group: "batched", ...GRAPHILE },
  { name: "pg-boss-endpoint", title: "pg-boss, hand-batched, batch endpoint", group: "batch-endpoint", ...PG_BOSS },
  {
    name: "graphile-endpoint",
    title: "graphile-worker, hand-batched, batch endpoint",
    group: "batch-endpoint",
    ...GRAPHILE,
  },
  { name: "pg-boss", title: "pg-boss, as documented", group: "documented", ...PG_BOSS },
  { name: "graphile", title: "graphile-worker, as documented", group: "documented", ...GRAPHILE },
  { name: "dbos", title: "DBOS, as documented", group: "documented", peer: "dbos" },
  { name: "no-storage", title: "No storage, one request per email", group: "ceiling", peer: "no-storage" },
];

export function byName<Result>(results: Map<Contender, Result>): Record<string, Result> {
  return Object.fromEntries([...results].map(([{ name }, result]) => [name, result]));
}
