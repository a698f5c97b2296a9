import { Publisher } from "@oncepost/runtime/kafka/publisher";
import type { Service } from "@oncepost/runtime/service/service";
import type { Database } from "@oncepost/runtime/store/database";
import { deleteOutbox, readStrandedOutbox, type OutboxRow } from "@oncepost/runtime/store/outbox";

const SWEEP_MS = 2000;

/**
 * Publishes committed outbox rows, and deletes them after the acknowledgement. The writer hands its row over at once,
 * and a sweep finds those that a crash or an outage left behind.
 */
export function startRelay(service: Service, db: Database): (row: OutboxRow) => void {
  const publisher = new Publisher(service, "outbox");
  const acknowledged: number[] = [];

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
  return (row) => void publish(row).catch(() => service.log.debug({ row: row.id }, "left to the sweep"));
}
