import type { Bench } from "../harness/bench.ts";
import { byName, type Contender } from "../harness/contenders.ts";
import { chosen } from "../harness/options.ts";
import { medians, ratio, show, type Report } from "../harness/report.ts";
import { RATE, rush, warmUp } from "../harness/rush.ts";

export async function throughput(bench: Bench): Promise<Report> {
  const { options } = bench;
  const ordersOf = ({ group }: Contender): number => (group === "documented" && options.slowOrders) || options.orders;
  const results = await bench.interleave(chosen(options), 3, async (trial) => {
    const orders = ordersOf(trial.contender);
    await trial.start();
    await warmUp(trial);
    return rush(trial, orders);
  });

  const rows = [...results].map(([contender, runs]) => ({
    contender,
    figures: medians(runs.map((run) => run.figures)),
    cpu: medians(runs.map((run) => run.cpu)),
    each: runs.map((run) => show(run.figures[RATE])).join("; "),
  }));
  const best = (name: string): number | undefined =>
    rows
      .filter(({ contender }) => contender.name === name || contender.group === name)
      .flatMap(({ figures }) => figures[RATE] ?? [])
      .sort((a, b) => b - a)[0];
  const over = (ours: string, theirs: string): number | undefined => ratio(best(ours), best(theirs));

  return {
    title: "Throughput, from first webhook to last email",
    tables: [
      rows.map(({ contender, figures, each }) => ({
        Contender: contender.title,
        Orders: ordersOf(contender),
        ...figures,
        Runs: each,
      })),
      rows.map(({ contender, cpu }) => ({ "CPU µs an email": contender.title, ...cpu })),
    ],
    targets: [
      {
        target: "One request per email ÷ best as documented",
        measured: over("oncepost-single", "documented"),
        least: 5,
      },
      { target: "One request per email ÷ best hand-batched", measured: over("oncepost-single", "batched"), least: 1 },
      { target: "Default ÷ best hand-batched", measured: over("oncepost", "batched"), least: 2 },
      { target: "Default ÷ best hand-batched with the batch endpoint", measured: over("oncepost", "batch-endpoint") },
    ],
    voided: bench.takeVoided(),
    runs: byName(results),
  };
}
