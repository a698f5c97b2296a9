import type { Bench } from "../harness/bench.ts";
import { byName, ONCEPOST } from "../harness/contenders.ts";
import { floodInParts } from "../harness/load.ts";
import { labelled, medians, ratio, show, sum, type Figures, type Report } from "../harness/report.ts";
import { drained, now, perSecond } from "../harness/time.ts";
import type { Trial } from "../harness/trial.ts";
import { traffic } from "../harness/webhooks.ts";

const STAGES = ["ingress", "processor", "dispatcher"] as const;
const RATE = "Orders a second";

export async function backlog(bench: Bench): Promise<Report> {
  const { orders, backlog = 200_000 } = bench.options;
  const small = { ...ONCEPOST, name: "small", title: `${show(orders)} orders` };
  const large = { ...ONCEPOST, name: "large", title: `${show(backlog)} orders` };
  const results = await bench.interleave([small, large], 1, (trial) =>
    inTurn(trial, trial.contender === large ? backlog : orders),
  );

  const [before, after] = [medians(results.get(small)!), medians(results.get(large)!)];
  const kept = (name: string): number | undefined => ratio(after[name], before[name]);
  return {
    title: "A backlog, worked off by one service at a time",
    tables: [
      Object.keys({ ...before, ...after }).map((name) => ({
        Figure: name,
        [small.title]: before[name],
        [large.title]: after[name],
      })),
    ],
    targets: [
      { target: "Large backlog ÷ small", measured: kept(RATE), least: 0.8 },
      ...STAGES.map((stage) => ({ target: `The same, ${stage} only`, measured: kept(`${RATE}: ${stage}`) })),
      ...STAGES.map((stage) => ({ target: `Peak MB, ${stage}`, measured: after[`Peak MB: ${stage}`], most: 300 })),
    ],
    voided: bench.takeVoided(),
    runs: byName(results),
  };
}

/** The whole backlog first waits in Kafka, and then in the dispatcher's queue. Each stage's warm-up is not timed. */
async function inTurn(trial: Trial, count: number): Promise<Figures> {
  const { warmUp } = trial.bench.options;
  const total = warmUp + count;
  const served = async (): Promise<number> => (await trial.bench.fakes.call("tally")).served;

  await trial.startServices("ingress");
  await floodInParts(trial.ports.ingress, trial.orders(warmUp), traffic);
  const ingress = perSecond(count, await floodInParts(trial.ports.ingress, trial.orders(count), traffic));
  const published = await trial.storage.published("events");

  await trial.startServices("processor");
  const decided = async (): Promise<number> => Math.floor(((await trial.applied("events")) * total) / published);
  const processor = await trial.profiled(() => rateAfter(warmUp, total, decided));

  await trial.startServices("dispatcher");
  const dispatcher = await trial.profiled(() => rateAfter(warmUp, total, served));

  const rates = { ingress, processor, dispatcher };
  return {
    [RATE]: 1 / sum(Object.values(rates).map((rate) => 1 / rate)),
    ...labelled(RATE, rates),
    ...labelled("Peak MB", trial.peakMegabytes()),
  };
}

async function rateAfter(warmUp: number, total: number, progress: () => Promise<number>): Promise<number> {
  let done = 0;
  await drained("orders of the warm-up left", async () => warmUp - (done = await progress()));
  if (done === total) throw new Error("the backlog was gone before the clock started: use more orders");
  const startedAt = now();
  await drained("orders left", async () => total - (await progress()));
  return perSecond(total - done, now() - startedAt);
}
