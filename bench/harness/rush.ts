import { join } from "node:path";
import { flood } from "./load.ts";
import { cpuPer, type Cpu } from "./proc.ts";
import { show, sum, type Figures } from "./report.ts";
import { perSecond } from "./time.ts";
import type { Trial } from "./trial.ts";
import { traffic } from "./webhooks.ts";

export const RATE = "Emails a second";

export interface Rush {
  figures: { [RATE]: number } & Figures;
  /** Microseconds for each email. */
  cpu: Cpu;
}

export async function warmUp(trial: Trial, count = trial.bench.options.warmUp): Promise<void> {
  await flood(trial.ports.ingress, traffic(trial.orders(count)));
  await trial.settled();
}

/** The shop's traffic for this many orders, all at once, timed from the first webhook to the last email. */
export async function rush(trial: Trial, count: number): Promise<Rush> {
  const { bench, storage, ports } = trial;
  const stored = (): ReturnType<typeof storage.bytes> => storage.bytes(join(bench.folder, "stack"));
  const before = { bytes: await stored(), tally: await trial.served() };
  const requests = traffic(trial.orders(count));

  const { posted, tally, cpu } = await trial.profiled(async () => {
    const cpuBefore = trial.cpu();
    const posted = await flood(ports.ingress, requests);
    const tally = await trial.served();
    return { posted, tally, cpu: cpuPer(count, cpuBefore, trial.cpu()) };
  });

  await trial.settled();
  const bytes = await stored();
  const figures = {
    [RATE]: perSecond(count, tally.lastAt - posted.startedAt),
    "Webhooks a second": perSecond(requests.length, posted.endedAt - posted.startedAt),
    "Webhooks retried": posted.retries,
    "Emails a request": count / (tally.requests - before.tally.requests),
    "Peak MB": sum(Object.values(trial.peakMegabytes())),
    "Postgres bytes an email": (bytes.postgres - before.bytes.postgres) / count,
    "Kafka bytes an email": (bytes.kafka - before.bytes.kafka) / count || undefined,
  };
  console.error(`${trial.contender.title}: ${show(figures[RATE])} emails a second`);
  return { figures, cpu: { total: sum(Object.values(cpu)), ...cpu } };
}
