import type { Config } from "@oncepost/core/config/config";
import { ConfigError, describeError } from "@oncepost/core/config/error";
import { milliseconds } from "@oncepost/core/duration";
import { listsOf, recover, type Place } from "./recover.js";
import { Interrupted, type JobKind } from "./run.js";

const DEFAULT_REACH_MS = 3 * 86_400_000;
/** A provider may list an event some time after it happened, so each scheduled run reaches back into the last. */
const OVERLAP_MS = 10 * 60_000;

interface Params {
  source: string;
  since?: string;
  until?: string;
}

/** Recovers what an operator asked for. `place` is null once the list `key` is done. */
export const backfill: JobKind<Params, { key: string; place: Place | null }> = {
  async run(processor, run) {
    const { params, preview, tenant, asOf } = run.job;
    if (!processor.config.backfill?.[params.source])
      throw new ConfigError(`The processor's config has no backfill for "${params.source}".`);
    if (tenant !== null && !(await processor.tenants.find(tenant)))
      throw new ConfigError(`There is no tenant "${tenant}".`);
    const until = Math.min(params.until ? Date.parse(params.until) : Infinity, asOf.getTime());
    const since = params.since
      ? Date.parse(params.since)
      : Math.max(until - DEFAULT_REACH_MS, startOf(processor.config, params.source));

    for (const list of listsOf(processor, params.source, tenant)) {
      const { key, place } = run.cursor ?? { key: "", place: null };
      if (list.key < key || (list.key === key && place === null)) continue;
      const from = list.key === key ? place! : undefined;
      for await (const { findings, next } of recover(
        processor,
        list,
        { since, until, preview, signal: run.signal },
        from,
      )) {
        await run.advance({ key: list.key, place: next }, () => findings);
      }
    }
  },
};

/** For each list: when the schedule first saw it, and up to when it has been read. */
type Marks = Record<string, { first: number; upTo: number }>;

/** Never reaches before its own first sight of a list, since another handler may have mailed about what came earlier. */
export const scheduledBackfill: JobKind<unknown, Marks> = {
  everyMs(config) {
    const intervals = schedules(config).map(([, everyMs]) => everyMs);
    return intervals.length > 0 ? Math.min(...intervals) : undefined;
  },

  async run(processor, run) {
    const until = Date.now();
    const lists = schedules(processor.config).flatMap(([name, everyMs]) =>
      listsOf(processor, name, null).map((list) => ({ list, everyMs })),
    );
    const marks = { ...run.cursor };
    for (const { list } of lists) marks[list.key] ??= { first: until, upTo: until };
    await run.advance(marks, () => []);

    const failures: string[] = [];
    for (const { list, everyMs } of lists) {
      const { first, upTo } = marks[list.key]!;
      if (until - upTo < everyMs) continue;
      const since = Math.max(first, upTo - OVERLAP_MS, startOf(processor.config, list.name));
      try {
        for await (const { findings, next } of recover(processor, list, {
          since,
          until,
          preview: false,
          signal: run.signal,
        })) {
          if (next === null) marks[list.key] = { first, upTo: until };
          await run.advance(marks, () => findings);
        }
      } catch (error) {
        if (error instanceof Interrupted || run.signal.aborted) throw error;
        // One tenant's bad key must not stop the others. Its mark stays, so the next run covers the gap.
        failures.push(`${list.name}${list.tenant ? ` of ${list.tenant.name}` : ""}: ${describeError(error)}`);
      }
    }
    if (failures.length > 0) throw new ConfigError(failures.join("\n"));
  },
};

function schedules({ backfill = {} }: Config): [source: string, everyMs: number][] {
  return Object.entries(backfill).flatMap(([name, archive]) =>
    archive?.every ? [[name, milliseconds(archive.every)]] : [],
  );
}

/** Before this, no rule of the source has started. */
function startOf({ rules }: Config, source: string): number {
  const starts = rules.filter(({ on }) => Object.hasOwn(on, source)).map(({ start }) => start?.getTime() ?? 0);
  return starts.length > 0 ? Math.min(...starts) : 0;
}
