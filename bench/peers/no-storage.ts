// The ceiling for one request per email. It remembers in memory only, so it keeps no promise.
import { receiptJob } from "./job.ts";
import type { StartPeer } from "./peer.ts";

function isNew(seen: Set<string>, id: string): boolean {
  return seen.size < seen.add(id).size;
}

export const start: StartPeer = async () => {
  const [events, facts] = [new Set<string>(), new Set<string>()];
  const job = receiptJob("batched", async ({ orderId }) => isNew(facts, orderId));
  return async (event) => {
    if (isNew(events, event.id)) job.run(event, event.id).catch(console.error);
  };
};
