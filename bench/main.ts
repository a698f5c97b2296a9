import { availableParallelism, cpus, totalmem } from "node:os";
import { Bench } from "./harness/bench.ts";
import { readOptions } from "./harness/options.ts";
import { markdown, type Report } from "./harness/report.ts";
import { backlog } from "./scenarios/backlog.ts";
import { consoleQueries } from "./scenarios/console.ts";
import { feedback } from "./scenarios/feedback.ts";
import { history } from "./scenarios/history.ts";
import { idle } from "./scenarios/idle.ts";
import { ingress } from "./scenarios/ingress.ts";
import { latency } from "./scenarios/latency.ts";
import { throughput } from "./scenarios/throughput.ts";
import { LEGS, tour } from "./scenarios/tour.ts";

const SCENARIOS: Record<string, (bench: Bench) => Promise<Report>> = {
  throughput,
  latency,
  ingress,
  feedback,
  history,
  backlog,
  idle,
  console: consoleQueries,
  tour,
};

const options = readOptions(Object.keys(SCENARIOS), Object.keys(LEGS));
const bench = await Bench.open(options);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => void bench.close().finally(() => process.exit(1)));

const machine = `${availableParallelism()} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}`;
const reports: Record<string, Report> = {};
try {
  if (!options.json) console.log(`Measured on ${machine}.\n`);
  for (const name of options.scenarios) {
    const report = (reports[name] = await SCENARIOS[name]!(bench));
    if (!options.json) console.log(markdown(report));
  }
} finally {
  if (options.json) console.log(JSON.stringify({ machine, options, reports }, null, 2));
  await bench.close();
}
process.exit(Object.values(reports).some((report) => report.voided.length > 0) ? 1 : 0);
