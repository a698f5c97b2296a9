import { RecordReader } from "@oncepost/core/rules/reader";
import { consume, type Consumer } from "@oncepost/runtime/kafka/consumer";
import { eventPublisher } from "@oncepost/runtime/kafka/event-publisher";
import { ensureTopics } from "@oncepost/runtime/kafka/topics";
import type { Service } from "@oncepost/runtime/service/service";
import { openStore } from "@oncepost/runtime/store/open";
import { publishForAnalysts } from "./analysts/publish.js";
import { applyBatch } from "./batch.js";
import { processorMetrics, type Processor } from "./context.js";
import { runJobs } from "./jobs/runner.js";
import { matchLateFeedback } from "./feedback.js";
import { retryParked } from "./parked.js";
import { Positions, rewindAfterRestore } from "./positions.js";
import { startRelay } from "./relay.js";

export async function start(service: Service): Promise<void> {
  const { config, tenants } = service;
  const [store] = await Promise.all([
    openStore(service),
    service.persist("reach Kafka", () => ensureTopics(config, ["events", "feedback", "outbox"])),
  ]);
  const processor: Processor = {
    ...store,
    service,
    config,
    tenants,
    reader: new RecordReader(),
    metrics: processorMetrics(service.metrics),
    relay: startRelay(service, store.db),
    publish: eventPublisher(service),
    wakeParked: () => parked.wake(),
    expectLateMatches: () => expectLateMatches(),
  };
  const parked = retryParked(processor);
  const expectLateMatches = matchLateFeedback(processor);
  await publishForAnalysts(processor);
  const consumers = new Map<string, Consumer>();
  for (const topic of ["events", "feedback"] as const) {
    const log = await service.persist("read the offsets", () => Positions.open(store.db, service.log, topic));
    consumers.set(
      log.topic,
      consume(service, { topic, fromBeginning: true, handle: (chunks) => applyBatch(processor, log, chunks) }),
    );
  }
  service.loop("watch for a restore", rewindAfterRestore(store.db, consumers));
  await runJobs(processor);
}
