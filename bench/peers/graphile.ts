import { makeWorkerUtils, run } from "graphile-worker";
import { receiptJob } from "./job.ts";
import { groupEnqueues, type StartPeer } from "./peer.ts";
import { openReceipts } from "./receipts.ts";
import type { StripeEvent } from "./stripe.ts";

const TASK = "receipt";

export const start: StartPeer = async ({ form, works }) => {
  const connectionString = process.env.DATABASE_URL;

  if (works) {
    const job = receiptJob(form, await openReceipts(form));
    const worker = {
      connectionString,
      concurrentJobs: 200,
      localQueue: { size: 500 },
      completeJobBatchDelay: 0,
      failJobBatchDelay: 0,
    };
    await run({
      preset: { worker },
      taskList: { [TASK]: (event, helpers) => job.run(event as StripeEvent, helpers.job.id) },
    });
  }

  // A pool of its own, so that waiting webhooks never starve the worker of connections.
  const utils = await makeWorkerUtils({ connectionString });
  // A key drops a repeat only while the first job exists. After that, the receipts table does.
  if (form === "documented")
    return (event) => utils.addJob(TASK, event, { jobKey: event.id, jobKeyMode: "unsafe_dedupe" });
  return groupEnqueues((events) =>
    utils.addJobs(events.map((payload) => ({ identifier: TASK, payload, jobKey: payload.id }))),
  );
};
