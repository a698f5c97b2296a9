import { DBOS } from "@dbos-inc/dbos-sdk";
import { receiptJob } from "./job.ts";
import type { StartPeer } from "./peer.ts";
import { openReceipts } from "./receipts.ts";
import type { StripeEvent } from "./stripe.ts";

export const start: StartPeer = async ({ form }) => {
  const job = receiptJob(form, await openReceipts(form));
  const receipt = DBOS.registerWorkflow(
    async (event: StripeEvent) => {
      const order = await DBOS.runStep(() => job.lookUp(event), { name: "lookUp", retriesAllowed: true });
      if (order) await DBOS.runStep(() => job.send(order, event.id), { name: "send", retriesAllowed: true });
    },
    { name: "receipt" },
  );
  DBOS.setConfig({ name: "bench", systemDatabaseUrl: process.env.DATABASE_URL, systemDatabasePoolSize: 20 });
  await DBOS.launch();
  // A workflow runs once for each id.
  return (event) => DBOS.startWorkflow(receipt, { workflowID: event.id })(event);
};
