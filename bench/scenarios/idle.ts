import { setTimeout as sleep } from "node:timers/promises";
import type { Bench } from "../harness/bench.ts";
import { cpuPer } from "../harness/proc.ts";
import { labelled, type Report } from "../harness/report.ts";
import { warmUp } from "../harness/rush.ts";
import { SERVICES } from "../harness/trial.ts";

/** V8 tidies its heap for some seconds after work ends. */
const CALM_MS = 30_000;
const SHARE = "% of a core";

export async function idle(bench: Bench): Promise<Report> {
  const { seconds = 20 } = bench.options;
  const figures = await bench.repeat(async (trial) => {
    await trial.start(true);
    await warmUp(trial, 200);
    await sleep(CALM_MS);
    return trial.profiled(async () => {
      const before = trial.cpu();
      await sleep(seconds * 1000);
      const shares = cpuPer(seconds * 10_000, before, trial.cpu());
      return { ...labelled(SHARE, shares), ...labelled("MB", trial.peakMegabytes()) };
    });
  });

  const share = (part: string): number | undefined => figures[`${SHARE}: ${part}`];
  const parts = [...SERVICES, "Postgres", "Kafka"].filter((part) => share(part) !== undefined);
  return {
    title: `Idle for ${seconds} seconds, a process for each service`,
    tables: [parts.map((Part) => ({ Part, [SHARE]: share(Part), "Peak MB": figures[`MB: ${Part}`] }))],
    targets: SERVICES.map((name) => ({ target: `${SHARE}, ${name}`, measured: share(name), most: 1 })),
    voided: bench.takeVoided(),
  };
}
