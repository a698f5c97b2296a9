import { LATENCY, sumFigures, type Sums } from "@oncepost/runtime/store/figures";
import { listRejections } from "@oncepost/runtime/store/rejections";
import type { overview } from "../api/overview.js";
import type { Output } from "../api/routes.js";
import type { Handlers } from "../handler.js";
import type { Watch } from "../watch.js";

const WINDOWS = {
  "1h": { steps: 60, stepMs: 60_000 },
  "24h": { steps: 96, stepMs: 15 * 60_000 },
  "7d": { steps: 84, stepMs: 120 * 60_000 },
};

export function overviewHandlers(watch: Watch): Handlers<typeof overview> {
  return {
    async overview({ window }, { db, tenant }) {
      await watch.freshenFigures();
      const { steps, stepMs } = WINDOWS[window];
      const first = (Math.floor(Date.now() / stepMs) - steps + 1) * stepMs;
      const sumsAt = await sumFigures(db, tenant, new Date(first), stepMs);
      const times = Array.from({ length: steps }, (_, step) => first + step * stepMs);
      return {
        stepMs,
        series: times.map((at) => ({ at: new Date(at), ...figuresOf(sumsAt(at)) })),
        totals: figuresOf(sumsAt(null)),
      };
    },

    backlog: (_input, { db, tenant }) => watch.backlog(db, tenant),

    async rejections({ window }, { db, tenant }) {
      const { steps, stepMs } = WINDOWS[window];
      const groups = await listRejections(db, tenant, new Date(Date.now() - steps * stepMs));
      return {
        items: groups.map((group) => ({
          ...group,
          samples: group.samples.map((one) => ({ ...one, at: new Date(one.at) })),
        })),
      };
    },
  };
}

function figuresOf({ of, latencies }: Sums): Output<"overview">["totals"] {
  return {
    events: of("events"),
    feedback: of("feedback"),
    admitted: of("admitted"),
    duplicate: of("duplicate"),
    skipped: of("skipped"),
    operations: {
      accepted: of("o.accepted"),
      waiting: of("o.waiting"),
      failed: of("o.failed"),
      unknown: of("o.unknown"),
      skipped: of("o.skipped"),
      canceled: of("o.canceled"),
    },
    latency: { p50: quantile(latencies, 0.5), p95: quantile(latencies, 0.95), p99: quantile(latencies, 0.99) },
  };
}

/** In milliseconds, taking a bucket's latencies to be spread evenly over it. */
function quantile(buckets: readonly number[], share: number): number | null {
  let rank = share * buckets.reduce((sum, count) => sum + count, 0);
  for (const [bucket, count] of buckets.entries()) {
    if (count > 0 && rank <= count) return Math.round(LATENCY.firstMs * LATENCY.ratio ** (bucket + rank / count));
    rank -= count;
  }
  return null;
}
