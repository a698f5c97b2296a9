import type { Bench } from "../harness/bench.ts";
import { byName, ONCEPOST, type Contender } from "../harness/contenders.ts";
import { flood } from "../harness/load.ts";
import { cpuPer } from "../harness/proc.ts";
import { medians, ratio, type Figures, type Report } from "../harness/report.ts";
import { perSecond } from "../harness/time.ts";
import type { Trial } from "../harness/trial.ts";
import { payments } from "../harness/webhooks.ts";

const BARE: Contender = { name: "bare", title: "node:http, verifying and parsing", group: "ceiling", peer: "bare" };
const RATE = "Webhooks a second";

export async function ingress(bench: Bench): Promise<Report> {
  const results = await bench.interleave([ONCEPOST, BARE], 3, measure);
  const rate = (contender: Contender): number | undefined => medians(results.get(contender)!)[RATE];
  return {
    title: "The ingress alone",
    tables: [[...results].map(([{ title }, runs]) => ({ Server: title, ...medians(runs) }))],
    targets: [{ target: "Ingress ÷ bare server", measured: ratio(rate(ONCEPOST), rate(BARE)), least: 0.5 }],
    voided: bench.takeVoided(),
    runs: byName(results),
  };
}

async function measure(trial: Trial): Promise<Figures> {
  const { orders, warmUp } = trial.bench.options;
  const { peer } = trial.contender;
  await (peer ? trial.start() : trial.startServices("ingress"));
  await flood(trial.ports.ingress, payments({ first: orders, count: warmUp }));
  const requests = payments({ first: 0, count: orders });

  const figures = await trial.profiled(async () => {
    const before = trial.cpu();
    const { startedAt, endedAt, retries } = await flood(trial.ports.ingress, requests);
    const cpu = cpuPer(orders, before, trial.cpu());
    return {
      [RATE]: perSecond(orders, endedAt - startedAt),
      Retried: retries,
      "Server CPU µs": cpu.ingress ?? cpu.peer,
      "Kafka CPU µs": cpu.Kafka,
      "Load CPU µs": cpu.load,
      "Peak MB": Object.values(trial.peakMegabytes())[0],
    };
  });

  const lost = peer ? 0 : orders + warmUp - (await trial.storage.published("events"));
  if (lost > 0) throw new Error(`${lost} webhooks were answered 200 but are not in Kafka`);
  return figures;
}
