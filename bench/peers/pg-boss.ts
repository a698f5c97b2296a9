import { hash } from "node:crypto";
import { PgBoss } from "pg-boss";
import { receiptJob } from "./job.ts";
import { groupEnqueues, type StartPeer } from "./peer.ts";
import { openReceipts } from "./receipts.ts";
import type { StripeEvent } from "./stripe.ts";

const QUEUE = "receipt";

/** A job's id is a UUID, and pg-boss drops a second job with the same one. */
function jobId(event: StripeEvent): string {
  return hash("md5", event.id).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export const start: StartPeer = async ({ form, works }) => {
  const boss = new PgBoss({ connectionString: process.env.DATABASE_URL, max: 20, useListenNotify: true });
  await boss.on("error", console.error).start();
  await boss.createQueue(QUEUE, { notify: true });

  if (works) {
    const job = receiptJob(form, await openReceipts(form));
    const settings = {
      batchSize: 200,
      localConcurrency: 3,
      burstWhenBatchFull: true,
      // The least that it allows.
      pollingIntervalSeconds: 0.5,
      notifyPollingIntervalSeconds: 0.5,
    };
    await boss.work<StripeEvent>(QUEUE, settings, async (jobs) => {
      await Promise.all(jobs.map(({ id, data }) => job.run(data, id)));
    });
  }

  if (form === "documented") return (event) => boss.send(QUEUE, event, { id: jobId(event) });
  return groupEnqueues((events) =>
    boss.insert(
      QUEUE,
      events.map((data) => ({ id: jobId(data), data })),
    ),
  );
};
