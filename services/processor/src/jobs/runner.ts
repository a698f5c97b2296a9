import { ConfigError, describeError } from "@oncepost/core/config/error";
import { backoff } from "@oncepost/core/duration";
import { endLease, leaseJob, renewLease, scheduleJob, type JobEnd, type LeasedJob } from "@oncepost/runtime/store/jobs";
import type { Processor } from "../context.js";
import { KINDS } from "./kinds.js";
import { Interrupted, Run } from "./run.js";

/** How many jobs run at once. A job keeps its slot to its end, so what must not wait has slots of its own. */
const SLOTS = { change: 2, retention: 1, other: 4 };
type Pool = keyof typeof SLOTS;
const RENEW_MS = 4000;
/** Failures in a row, with no headway between them, after which a job has failed. */
const TRIES = 6;
const POLL_MS = 1000;
/** A preview is usually confirmed soon, so for a while after an operator's job the runner looks more often. */
const ALERT_POLL_MS = 100;
const ALERT_MS = 60_000;

/** Leases due jobs and runs them. Any processor can take over a job, from its last page. */
export async function runJobs(processor: Processor): Promise<void> {
  const { db, config, service } = processor;
  for (const [name, kind] of Object.entries(KINDS)) {
    if (kind.everyMs) await service.persist("schedule jobs", () => scheduleJob(db, name, kind.everyMs?.(config)));
  }
  const running = new Map<Promise<void>, Pool>();
  let alertUntil = 0;
  service.onStop(() => Promise.all(running.keys()));

  service.loop("run jobs", async () => {
    const hasRoom = (pool: Pool): boolean => [...running.values()].filter((one) => one === pool).length < SLOTS[pool];
    const kinds = Object.keys(KINDS).filter((kind) => hasRoom(poolOf(kind)));
    const job = await leaseJob(db, kinds);
    if (!job) return Date.now() < alertUntil ? ALERT_POLL_MS : POLL_MS;
    if (job.createdBy !== null) alertUntil = Date.now() + ALERT_MS;
    const renewing = setInterval(() => void renewLease(db, job).catch(() => undefined), RENEW_MS);
    const work = runOne(processor, job)
      .then((end) => endLease(db, job, end))
      .catch(() => service.log.warn({ job: job.id }, "A job's end was not stored. It resumes when its lease runs out."))
      .finally(() => {
        clearInterval(renewing);
        running.delete(work);
      });
    running.set(work, poolOf(job.kind));
    return 0;
  });
}

function poolOf(kind: string): Pool {
  return kind === "change" || kind === "retention" ? kind : "other";
}

async function runOne(processor: Processor, job: LeasedJob): Promise<JobEnd> {
  const { db, config, service } = processor;
  const kind = KINDS[job.kind]!;
  const againInMs = job.createdBy === null ? kind.everyMs?.(config) : undefined;
  try {
    await kind.run(processor, new Run(db, job, service.stopping));
    return { state: "done", againInMs };
  } catch (thrown) {
    if (thrown instanceof Interrupted || service.stopping.aborted) return { state: "queued", againInMs: 0 };
    // The words may quote an address, so they are stored and not logged.
    service.log.warn({ job: job.id, kind: job.kind }, "a job met an error");
    const error = describeError(thrown);
    if (thrown instanceof ConfigError || job.failures + 1 >= TRIES) return { state: "failed", error, againInMs };
    return { state: "queued", error, againInMs: backoff(job.failures + 1, 1000, 30_000) };
  }
}
