import type { Service } from "../service/service.js";
import { Member, type Chunk, type KafkaRecord } from "./member.js";
import { prefixed, type Topic } from "./topics.js";

export type { Chunk, KafkaRecord };

export type Consumer = Pick<Member, "seek">;

const BATCH_RECORDS = 1000;
const BATCH_BYTES = 8 * 1024 * 1024;
const COMMIT_MS = 1000;
const STUCK_MS = 90_000;

export interface ConsumerOptions {
  topic: Topic;
  fromBeginning: boolean;
  /** The service is healthy without it. */
  optional?: boolean;
  /**
   * Works on one batch, with one chunk for each partition. If it throws, the same batch comes again. It may give the
   * next offset of any partition, and the consumer goes on from there; by default it goes on after the chunk.
   */
  handle(chunks: Chunk[]): Promise<ReadonlyMap<number, number> | void>;
}

/** The group in which a service reads a topic. One topic each, since kafkajs assigns only its leader's topics. */
export function groupOf(service: string, topic: Topic): string {
  return prefixed(`${service}.${topic}`);
}

export function endOf(chunk: Chunk): number {
  return chunk.records.at(-1)!.offset + 1;
}

/** Reads a topic in batches that span partitions and grow under load. Fetching runs ahead by at most one batch. */
export function consume(service: Service, { topic, fromBeginning, optional, handle }: ConsumerOptions): Consumer {
  let fetched: Chunk[] = [];
  let batch: Chunk[] = [];
  let handlingSince: number | undefined;
  const done = new Map<number, number>();

  const member = new Member(service, {
    topic: prefixed(topic),
    group: groupOf(service.name, topic),
    fromBeginning,
    optional,
    onJoin(partitions) {
      fetched = [];
      for (const partition of done.keys()) if (!partitions.includes(partition)) done.delete(partition);
    },
    onChunk(chunk) {
      fetched.push(chunk);
      setImmediate(handler.wake);
    },
    isFull: () => filling(fetched) !== undefined,
  });

  const handler = service.loop(`handle ${topic}`, async () => {
    if (batch.length === 0) batch = takeBatch(fetched);
    if (batch.length === 0) return 60_000;
    handlingSince = Date.now();
    const positions = await handle(batch).finally(() => (handlingSince = undefined));
    for (const chunk of batch.splice(0)) {
      const next = positions?.get(chunk.partition) ?? endOf(chunk);
      done.set(chunk.partition, next);
      if (next === endOf(chunk)) continue;
      fetched = fetched.filter(({ partition }) => partition !== chunk.partition);
      member.seek(chunk.partition, next);
    }
    return 0;
  });

  // Kafka's offsets serve lag tools and autoscalers, and say roughly where to resume. A failed commit costs nothing.
  service.loop(`commit ${topic}`, async () => {
    const positions = new Map(done);
    if (positions.size === 0) return COMMIT_MS;
    try {
      await member.commit(positions);
      for (const [partition, next] of positions) if (done.get(partition) === next) done.delete(partition);
    } catch {
      service.log.debug({ topic }, "offsets not committed to Kafka yet");
    }
    return COMMIT_MS;
  });

  service.health.aliveWhen(`handling ${topic}`, () => Date.now() - (handlingSince ?? Date.now()) < STUCK_MS);
  return member;
}

/** How many of the first chunks fill a batch. Undefined when all of them do not. */
function filling(chunks: readonly Chunk[]): number | undefined {
  let records = 0;
  let bytes = 0;
  for (const [index, chunk] of chunks.entries()) {
    records += chunk.records.length;
    for (const { value } of chunk.records) bytes += value.length;
    if (records >= BATCH_RECORDS || bytes >= BATCH_BYTES) return index + 1;
  }
  return undefined;
}

/** Takes chunks from the front, until the batch is full, joining those of one partition for as long as they follow on. */
function takeBatch(fetched: Chunk[]): Chunk[] {
  const joined = new Map<number, Chunk>();
  for (const chunk of fetched.slice(0, filling(fetched))) {
    const earlier = joined.get(chunk.partition);
    if (earlier && endOf(earlier) !== chunk.from) break;
    joined.set(chunk.partition, earlier ? { ...earlier, records: earlier.records.concat(chunk.records) } : chunk);
    fetched.shift();
  }
  return [...joined.values()];
}
