// The operator's long jobs, through the console's API.
import { setTimeout as sleep } from "node:timers/promises";
import type { Job } from "@oncepost/console/api/jobs";
import { feedbackRequest, sentMail } from "../harness/feedback.ts";
import { flood } from "../harness/load.ts";
import { sum } from "../harness/report.ts";
import { drained, timed } from "../harness/time.ts";
import { stripeEvent, stripeRequest } from "../harness/webhooks.ts";
import type { Leg } from "./leg.ts";

const REASON = "benchmark";

export async function jobs(leg: Leg): Promise<void> {
  const size = 2 * leg.few;
  await leg.start();
  await leg.compare("Replay with its preview, by events", size, (count) => replay(leg, count));
  await leg.compare("Import, by keys", Math.min(5 * leg.few, 1000), (count) => importKeys(leg, count));
  await leg.compare("Erasure, by the person's emails", leg.few, (count) => erase(leg, count));
  await leg.compare("Rebuild, by emails with feedback", size, (count) => rebuild(leg, count));
  await leg.start({ retention: "1s" });
  await leg.compare("Retention, by emails", size, (count) => purge(leg, count));
}

/** Sends this many receipts. Gives a time from just before them. */
async function send(leg: Leg, count: number): Promise<string> {
  const since = new Date().toISOString();
  await leg.receipts(count, (order) => stripeRequest(stripeEvent(order)));
  return since;
}

/** Waits for a job, and throws unless it went through at least this many things. */
async function finish({ trial }: Leg, job: Job, count: number): Promise<Job> {
  await drained(`left to ${job.kind}`, async () => {
    job = await trial.api.job({ id: job.id });
    return job.finishedAt ? 0 : 1 + Math.abs((job.total ?? count) - job.done);
  });
  const found = sum(job.tally.map((finding) => finding.count));
  if (job.state === "done" && found >= count) return job;
  throw new Error(`${job.kind} is ${job.state} after ${found} of ${count}: ${job.error}`);
}

async function replay(leg: Leg, count: number): Promise<number> {
  const { api } = leg.trial;
  const since = await send(leg, count);
  return timed(async () => {
    const { id } = await finish(leg, await api.replay({ since, reason: REASON }), count);
    await finish(leg, await api.confirmJob({ id }), count);
  });
}

function importKeys({ trial }: Leg, count: number): Promise<number> {
  const keys = Array.from({ length: count }, () => [crypto.randomUUID()]);
  return timed(async () => {
    const { imported } = await trial.api.importKeys({ tenant: "shop", rule: "receipt", keys, reason: REASON });
    if (imported !== count) throw new Error(`${imported} of ${count} keys were imported`);
  });
}

async function erase(leg: Leg, count: number): Promise<number> {
  const { api, storage } = leg.trial;
  // The mock shop gives each order its own customer, so the emails are made one person's afterwards.
  const [person] = await storage.query<{ address: string }>(
    `update oncepost.operations o set address = one.address, address_hash = one.address_hash, mailbox_hash = one.mailbox_hash
     from (select * from oncepost.operations where created_at >= $1 limit 1) as one
     where o.created_at >= $1 returning o.address`,
    await send(leg, count),
  );
  const { address } = person!;
  return timed(async () => finish(leg, await api.erase({ tenant: "shop", address, reason: REASON }), count));
}

async function rebuild(leg: Leg, count: number): Promise<number> {
  const { trial } = leg;
  await send(leg, count);
  // A rebuild takes every fact, so those of the last size go first.
  await trial.storage.query("truncate oncepost.feedback, oncepost.projections");
  const opens = (await sentMail(trial)).slice(-count).map((mail) => feedbackRequest(mail, "email.opened"));
  await flood(trial.ports.ingress, opens);
  await trial.caughtUp("feedback");
  return timed(async () => finish(leg, await trial.api.rebuildProjections({ reason: REASON }), count));
}

/** Retention runs by the hour, so its next run is brought forward. The time is the job's own. */
async function purge(leg: Leg, count: number): Promise<number> {
  const { storage } = leg.trial;
  const job = "oncepost.jobs where kind = 'retention'";
  const unfinished = (): Promise<number> =>
    storage.number(`select count(*) from ${job} and (finished_at is null or run_at <= now())`);
  await send(leg, count);
  await drained("runs of retention", unfinished);
  await sleep(1100);
  await storage.query("update oncepost.jobs set run_at = now() where kind = 'retention'");
  await drained("runs of retention", unfinished);
  await storage.expect(0, "oncepost.events where payload is not null");
  return storage.number(`select 1000 * extract(epoch from finished_at - as_of) from ${job}`);
}
