import type { Config } from "@oncepost/core/config/config";
import type { Database, Queryable, TransactionOptions } from "@oncepost/runtime/store/database";
import { renewLease, saveProgress, type LeasedJob, type Tally } from "@oncepost/runtime/store/jobs";
import type { Processor } from "../context.js";

const MOST_GROUPS = 50;
const EXAMPLES = 5;

/** One kind of long work. */
export interface JobKind<Params = never, Cursor = never> {
  /** For a kind that runs by itself: the pause between runs, or undefined when this config has no use for it. */
  everyMs?(config: Config): number | undefined;
  /** Works from `run.cursor` to the end, a page at a time. After a crash it is called again, maybe elsewhere. */
  run(processor: Processor, run: Run<Params, Cursor>): Promise<void>;
}

/** What became of one thing, or of `count` like it. */
export interface Finding {
  outcome: string;
  reason?: string | undefined;
  count?: number;
  /** `id` is a term that finds its timeline. */
  example?: { id: string; label: string };
}

/** A cursor for after the last page, so that a job that is resumed there does nothing twice. */
export const END = "end";

/** The job was canceled, its lease was lost, or the processor is stopping. */
export class Interrupted extends Error {}

/** A job in the hands of this processor. */
export class Run<Params, Cursor> {
  readonly job: LeasedJob<Params, Cursor>;
  /** Aborts when the processor stops. */
  readonly signal: AbortSignal;
  readonly #db: Database;
  /** How far the last try got. Pages that only get there again say nothing about what stopped it. */
  readonly #reached: number;

  constructor(db: Database, job: LeasedJob<Params, Cursor>, signal: AbortSignal) {
    this.#db = db;
    this.#reached = job.done;
    this.job = job;
    this.signal = signal;
  }

  /** Where the last page ended, or null at first. A scheduled kind keeps it from run to run. */
  get cursor(): Cursor | null {
    return this.job.cursor;
  }

  /** The end of a filter's period, brought forward to when the job or its preview was asked for. */
  until(asked: string | Date | undefined): Date {
    return asked && new Date(asked) < this.job.asOf ? new Date(asked) : this.job.asOf;
  }

  /**
   * Commits a page's writes together with the cursor and the progress, so that each page counts exactly once.
   * `covered` is how far the page moves `done` towards `job.total`: by default, by its findings.
   */
  async advance(
    cursor: Cursor | null,
    write: (tx: Queryable) => Promise<Finding[]> | Finding[],
    options: Pick<TransactionOptions, "byKey"> & { covered?: number } = {},
  ): Promise<void> {
    const { job } = this;
    const progress = await this.#db.transaction(async (tx) => {
      if (this.signal.aborted || !(await renewLease(tx, job))) throw new Interrupted();
      const findings = await write(tx);
      const covered = options.covered ?? findings.reduce((sum, { count = 1 }) => sum + count, 0);
      const done = job.done + covered;
      const failures = done > this.#reached ? 0 : job.failures;
      const progress = { done, failures, total: job.total, tally: tallied(job.tally, findings) };
      await saveProgress(tx, job.id, cursor, progress);
      return progress;
    }, options);
    Object.assign(job, progress, { cursor });
  }
}

function tallied(before: readonly Tally[], findings: readonly Finding[]): Tally[] {
  const tally = structuredClone([...before]);
  const groupOf = (outcome: string, reason: string | null): Tally => {
    const known = tally.find((one) => one.outcome === outcome && one.reason === reason);
    if (known) return known;
    if (tally.length >= MOST_GROUPS && reason !== "other reasons") return groupOf(outcome, "other reasons");
    return tally[tally.push({ outcome, reason, count: 0, examples: [] }) - 1]!;
  };
  for (const { outcome, reason, count = 1, example } of findings) {
    if (count === 0) continue;
    const group = groupOf(outcome, reason?.slice(0, 300) ?? null);
    group.count += count;
    if (example && group.examples.length < EXAMPLES) group.examples.push(example);
  }
  return tally;
}
