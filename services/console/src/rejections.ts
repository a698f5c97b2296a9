import { consume } from "@oncepost/runtime/kafka/consumer";
import { ensureTopics } from "@oncepost/runtime/kafka/topics";
import type { Service } from "@oncepost/runtime/service/service";
import type { Database } from "@oncepost/runtime/store/database";
import { insertRejections } from "@oncepost/runtime/store/rejections";
import { rejections, type Rejection } from "@oncepost/schemas/rejection";

/** Stores what the ingress refused. It starts in the background: operators need the console most while Kafka is down. */
export function collectRejections(service: Service, db: Database): void {
  function decode(value: Buffer): Rejection[] {
    try {
      return [rejections.decode(value)];
    } catch {
      service.log.warn("A record of rejected deliveries could not be read.");
      return [];
    }
  }

  async function start(): Promise<void> {
    await service.persist("reach Kafka", () => ensureTopics(service.config, ["rejections"]));
    if (service.stopping.aborted) return;
    consume(service, {
      topic: "rejections",
      fromBeginning: true,
      optional: true,
      async handle(chunks) {
        const decoded = chunks.flatMap(({ records }) => records.flatMap(({ value }) => decode(value)));
        await db.transaction((tx) => insertRejections(tx, decoded));
      },
    });
  }
  start().catch((error: Error) => service.log.warn(`Rejected deliveries are not collected: ${error.message}`));
}
