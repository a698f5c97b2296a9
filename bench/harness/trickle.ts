import { pace } from "./load.ts";
import { median, percentile } from "./report.ts";
import type { Trial } from "./trial.ts";
import { payments } from "./webhooks.ts";

const PER_SECOND = 100;

export type Latency = Record<"Median ms" | "99th percentile ms" | "Slowest ms" | "Orders", number | undefined>;

/** 100 orders a second, each timed from its webhook's first byte until its email reaches the mail API. */
export async function trickle(trial: Trial, seconds: number, stop?: () => boolean): Promise<Latency> {
  const { first } = trial.orders(0);
  const requests = payments({ first, count: seconds * PER_SECOND });
  const sentAt = await pace(trial.ports.ingress, requests, PER_SECOND, stop);
  trial.orders(sentAt.length);
  await trial.served();
  const arrivedAt = await trial.bench.fakes.call("arrivals", first, sentAt.length);
  const times = sentAt.map((time, index) => arrivedAt[index]! - time);
  return {
    "Median ms": median(times),
    "99th percentile ms": percentile(times, 99),
    "Slowest ms": percentile(times, 100),
    Orders: times.length,
  };
}
