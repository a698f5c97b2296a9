import { randomInt } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { drill } from "@oncepost/infra/drill/drill";
import { formatReport, type Report } from "@oncepost/infra/drill/report";
import { openRig } from "@oncepost/infra/drill/rig";
import { schedule } from "@oncepost/infra/drill/schedule";
import { endTethered } from "@oncepost/infra/stack/tether";
import { stopSignal } from "./stop-signal.js";

const INTERRUPTED = 130;

export interface DrillOptions {
  seed?: number;
  deliveries: number;
  faults: number;
  only?: string;
  session?: number;
  json?: boolean;
}

/** Gives the exit code. The report goes to standard output, and progress to standard error. */
export async function runDrill({ seed = randomInt(1e6), session, json, ...size }: DrillOptions): Promise<number> {
  const plan = { seed, ...size };
  // A wrong --only is refused before anything starts.
  schedule(plan);
  const interrupt = new AbortController();
  const interrupted = stopSignal().then(() => interrupt.abort());
  const { signal } = interrupt;
  const dataDir = mkdtempSync(join(tmpdir(), "oncepost-drill-"));
  const cli = fileURLToPath(new URL("main.js", import.meta.url));

  async function run(): Promise<Report> {
    console.error(`Seed ${seed}. Starting 3 Kafka brokers, Postgres, Redis and 2 of each service in ${dataDir}`);
    const rig = await openRig({ cli, dataDir, sessionMs: session, signal, log: console.error });
    return drill(rig, plan).finally(() => rig.close());
  }

  let passed = false;
  try {
    // Downloading, starting and judging take long and heed no signal, so they are not waited for.
    const report = await Promise.race([interrupted, run()]);
    if (!report) return await abandon(dataDir);
    console.log(json ? JSON.stringify(report, null, 2) : formatReport(report));
    passed = report.passed;
    return passed ? 0 : 1;
  } finally {
    if (passed) rmSync(dataDir, { recursive: true });
    else console.error(`The logs and the servers' data are kept in ${dataDir}`);
  }
}

async function abandon(dataDir: string): Promise<never> {
  await endTethered();
  rmSync(dataDir, { recursive: true, maxRetries: 5 });
  console.error("Interrupted, so nothing was judged.");
  process.exit(INTERRUPTED);
}
