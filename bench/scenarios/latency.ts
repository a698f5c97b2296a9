import type { Bench } from "../harness/bench.ts";
import { byName, ONCEPOST } from "../harness/contenders.ts";
import { chosen } from "../harness/options.ts";
import { cpuPer } from "../harness/proc.ts";
import { figuresAndCpu, medians, sum, type Report } from "../harness/report.ts";
import { warmUp } from "../harness/rush.ts";
import { trickle } from "../harness/trickle.ts";

export async function latency(bench: Bench): Promise<Report> {
  const { options } = bench;
  const results = await bench.interleave(chosen(options, ["oncepost", "batched", "documented"]), 1, async (trial) => {
    await trial.start();
    await warmUp(trial, Math.min(options.warmUp, 2000));
    // A flood leaves the code for lone events cold, in Node and in the broker.
    await trickle(trial, 10);
    return trial.profiled(async () => {
      const before = trial.cpu();
      const figures = await trickle(trial, options.seconds ?? 20);
      const cpu = cpuPer(figures.Orders!, before, trial.cpu());
      return { figures, cpu: { total: sum(Object.values(cpu)), ...cpu } };
    });
  });

  const ours = medians(results.get(ONCEPOST)?.map((run) => run.figures) ?? []);
  return {
    title: "Latency, from webhook to the mail API, at 100 orders a second",
    tables: figuresAndCpu("Contender", results),
    targets: [
      { target: "Median, ms", measured: ours["Median ms"], most: 10 },
      { target: "99th percentile, ms", measured: ours["99th percentile ms"], most: 30 },
    ],
    voided: bench.takeVoided(),
    runs: byName(results),
  };
}
