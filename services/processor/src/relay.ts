import { setTimeout as sleep } from "node:timers/promises";
import { Publisher } from "@oncepost/runtime/kafka/publisher";
import { channelTo } from "@oncepost/runtime/service/neighbours";
import type { Service } from "@oncepost/runtime/service/service";
import type { Database } from "@oncepost/runtime/store/database";
import { deleteOutbox, readStrandedOutbox, type OutboxRow, type Wakes } from "@oncepost/runtime/store/outbox";

const SWEEP_MS = 2000;
const LINGER_MS = 100;

/**
 * Publishes committed outbox rows, and deletes them after the acknowledgement. The writer hands its row over at once,
 * and a sweep finds those that a crash or an outage left behind.
 */
export function startRelay(service: Service, db: Database): (row: OutboxRow & Wakes) => void {
  const publisher = new Publisher(service, "outbox");
  const nearby = channelTo(service, "dispatcher");
  const acknowledged: number[] = [];
  let lingering: Promise<undefined> | undefined;

  async function publish({ id, messages }: OutboxRow): Promise<void> {
    await publisher.publish(messages);
    acknowledged.push(id);
  }

  service.loop("relay", async () => {
    await deleteOutbox(db, acknowledged.splice(0));
    const stranded = await readStrandedOutbox(db);
    await Promise.all(stranded.map(publish));
    return stranded.length > 0 ? 0 : SWEEP_MS;
  });

  async function handOver(row: OutboxRow & Wakes): Promise<void> {
    if (nearby) {
      nearby.postMessage(row.lanes);
      // The work is under way. The messages only call others to help, so those of a short while share one write.
      await (lingering ??= sleep(LINGER_MS).then(() => (lingering = undefined)));
    }
    await publish(row);
  }

  return (row) => void handOver(row).catch(() => service.log.debug({ row: row.id }, "left to the sweep"));
}
