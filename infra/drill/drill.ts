import { describeError } from "@oncepost/core/config/error";
import { Books } from "./books.js";
import { drain } from "./drain.js";
import { Findings } from "./findings.js";
import { judgeEvents, judgeMail } from "./judge.js";
import { judgeProjections } from "./projections.js";
import { faultLine, type Report } from "./report.js";
import type { Rig } from "./rig.js";
import { play, type Plan, type Struck } from "./schedule.js";
import { Traffic } from "./traffic.js";

const PROGRESS_MS = 15_000;

/** Posts webhooks through the faults, drains, and judges. */
export async function drill(rig: Rig, plan: Plan): Promise<Report> {
  const { log } = rig.options;
  const began = Date.now();
  const seconds = (): number => Math.round((Date.now() - began) / 1000);
  const books = new Books(plan.seed);
  const findings = new Findings();
  const faults: Struck[] = [];

  const traffic = new Traffic(rig, books);
  const progress = setInterval(() => {
    log?.(`${seconds()} s: ${books.counts.deliveries} of ${plan.deliveries} deliveries, ${books.counts.mails} emails`);
  }, PROGRESS_MS);
  try {
    await play(rig, traffic, plan, (struck) => {
      findings.checks.recovered.examined++;
      faults.push(struck);
      log?.(`fault ${faults.length} of ${plan.faults}: ${faultLine(struck)}`);
    });
    log?.("Draining");
    await drain(rig, traffic, books);
  } catch (error) {
    rig.signal.throwIfAborted();
    findings.expect("recovered", false, () => describeError(error));
  } finally {
    clearInterval(progress);
    traffic.close();
  }

  log?.("Judging");
  // A drill that broke off may have left it dead.
  await rig.servers.postgres!.start();
  await judgeEvents(rig.pool, books, findings);
  const unknowns = await judgeMail(rig.pool, books, findings);
  await judgeProjections(rig, books, findings);
  for (const death of rig.deaths.splice(0)) findings.expect("recovered", false, () => death);

  const { checks } = findings;
  const passed = Object.values(checks).every(({ violations }) => violations === 0);
  return {
    passed,
    seed: plan.seed,
    seconds: seconds(),
    orders: books.stories.length,
    ...books.counts,
    ...unknowns,
    faults,
    checks,
  };
}
