import type { Bench } from "../harness/bench.ts";
import { byName, ONCEPOST } from "../harness/contenders.ts";
import { makeHistory, startOnHistory } from "../harness/history.ts";
import { figuresAndCpu, medians, ratio, show, type Report } from "../harness/report.ts";
import { RATE, rush, warmUp } from "../harness/rush.ts";

export async function history(bench: Bench): Promise<Report> {
  const { orders, stored = 10 * orders } = bench.options;
  const young = { ...ONCEPOST, name: "young", title: "1,000 operations stored" };
  const old = { ...ONCEPOST, name: "old", title: `${show(stored)} operations stored` };
  const results = await bench.interleave([young, old], 1, async (trial) => {
    await makeHistory(trial, trial.contender === old ? stored : 0);
    await startOnHistory(trial);
    await warmUp(trial);
    return rush(trial, orders);
  });

  const [before, after] = [young, old].map((one) => medians(results.get(one)!.map((run) => run.figures))[RATE]);
  return {
    title: "Throughput as the history grows",
    tables: figuresAndCpu("History", results),
    targets: [{ target: "Long history ÷ short", measured: ratio(after, before), least: 0.8 }],
    voided: bench.takeVoided(),
    runs: byName(results),
  };
}
