import { setTimeout as sleep } from "node:timers/promises";
import { crc32 } from "node:zlib";
import type { Producer } from "kafkajs";
import { kafkaClient, NO_RETRIES } from "./client.js";
import { ownTopics } from "./patches.js";

/** How long a sender may go on with an old count of partitions. */
const METADATA_MS = 1000;

export interface Message {
  key: string;
  /** Null is a tombstone. */
  value: Buffer | null;
}

export function partitionOf(key: string | Buffer, partitions: number): number {
  return crc32(key) % partitions;
}

/**
 * Makes one produce call at a time. kafkajs's retries and idempotence stay off, since with either of them it can
 * acknowledge records that it never stored.
 */
export class Sender {
  readonly #topic: string;
  readonly #touched = new Set<number>();
  #producer: Producer | undefined;
  #partitions: number | undefined;
  #repartitioned = false;

  constructor(topic: string) {
    this.#topic = topic;
    ownTopics.add(topic);
  }

  /** Resolves only when every partition has acknowledged. With no messages, it checks that the topic is reachable. */
  async send(messages: Message[]): Promise<void> {
    try {
      const producer = this.#producer ?? (await this.#connect());
      this.#touched.clear();
      const acks = await producer.send({ topic: this.#topic, messages, acks: -1, timeout: 5000 });
      for (const { partition, errorCode } of acks) if (errorCode === 0) this.#touched.delete(partition);
      if (this.#touched.size > 0)
        throw new Error(`No acknowledgement from partitions ${[...this.#touched].join(", ")}`);
    } catch (error) {
      // A new producer has no stale leaders or half-dead connections.
      void this.close();
      if (!this.#repartitioned) throw error;
      // By then no sender uses the old count, so a key's records never go back to its old partition.
      this.#repartitioned = false;
      await sleep(METADATA_MS + 200);
      await this.send(messages);
    }
  }

  async close(): Promise<void> {
    const producer = this.#producer;
    this.#producer = undefined;
    await producer?.disconnect().catch(() => undefined);
  }

  async #connect(): Promise<Producer> {
    const producer = kafkaClient().producer({
      idempotent: false,
      allowAutoTopicCreation: false,
      retry: NO_RETRIES,
      metadataMaxAge: METADATA_MS,
      createPartitioner:
        () =>
        ({ message, partitionMetadata }) => {
          this.#repartitioned = partitionMetadata.length !== (this.#partitions ?? partitionMetadata.length);
          this.#partitions = partitionMetadata.length;
          if (this.#repartitioned) throw new Error("The topic has new partitions");
          const partition = partitionOf(message.key!, partitionMetadata.length);
          this.#touched.add(partition);
          return partition;
        },
    });
    this.#producer = producer;
    await producer.connect();
    return producer;
  }
}
