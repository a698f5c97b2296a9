import { describeError } from "@oncepost/core/config/error";
import type { Service } from "../service/service.js";
import { FAIL_OVER_RETRY_MS, withAdmin } from "./client.js";
import { Sender, type Message } from "./sender.js";
import { prefixed, SEND_BYTES, type Topic } from "./topics.js";

export type { Message };

/** Slack, the least patient provider, waits 3 s for its answer. */
const DEADLINE_MS = 2400;
const QUEUE_BYTES = 96 * 1024 * 1024;
/** kafkajs takes time that grows with the square of a send's length. */
const SEND_MESSAGES = 1000;
/** What a queued message costs beside its value. */
const OVERHEAD_BYTES = 256;
const PROBE_MS = 1000;

/** The messages were not acknowledged in time. They may still land, so consumers deduplicate. */
export class NotStored extends Error {
  override readonly name = "NotStored";
  readonly why: "overloaded" | "unavailable";

  constructor(why: "overloaded" | "unavailable") {
    super(why === "overloaded" ? "Too much is waiting to be stored." : "Kafka did not acknowledge in time.");
    this.why = why;
  }
}

interface Entry {
  messages: readonly Message[];
  /** How many of them Kafka has acknowledged. */
  stored: number;
  bytes: number;
  deadline: number;
  resolve(): void;
  reject(error: NotStored): void;
}

/** Publishes to one topic with group commit: whatever gathers during one send goes out in the next. */
export class Publisher {
  readonly #topic: string;
  readonly #sender: Sender;
  readonly #wake: () => void;
  #queue: Entry[] = [];
  #bytes = 0;
  #expiry: NodeJS.Timeout | undefined;
  #waking = false;
  #working = false;
  #workedAt = 0;

  constructor(service: Service, topic: Topic) {
    this.#topic = prefixed(topic);
    this.#sender = new Sender(this.#topic);
    service.onStop(() => this.#sender.close());
    const loop = service.loop(`publish to ${topic}`, () => this.#step(), FAIL_OVER_RETRY_MS);
    this.#wake = () => {
      this.#waking = false;
      loop.wake();
    };
  }

  /** Whether a message could be stored now, for readiness. */
  async reachable(): Promise<boolean> {
    if (this.#working && Date.now() - this.#workedAt < PROBE_MS) return true;
    if (!this.#working) return false;
    const { topics } = await withAdmin((admin) => admin.fetchTopicMetadata({ topics: [this.#topic] }));
    return topics[0]!.partitions.every(({ leader }) => leader >= 0);
  }

  /** Resolves when all the messages are stored, in order. Otherwise rejects with NotStored, by the deadline. */
  publish(messages: readonly Message[], deadlineMs = DEADLINE_MS): Promise<void> {
    let bytes = 0;
    for (const message of messages) bytes += sizeOf(message);
    if (this.#bytes > 0 && this.#bytes + bytes > QUEUE_BYTES) return Promise.reject(new NotStored("overloaded"));
    return new Promise((resolve, reject) => {
      this.#queue.push({ messages, stored: 0, bytes, deadline: Date.now() + deadlineMs, resolve, reject });
      this.#bytes += bytes;
      if (!this.#expiry) this.#expiry = setTimeout(() => this.#expire(), 100);
      // Requests that arrived together then leave together.
      if (!this.#waking) setImmediate(this.#wake);
      this.#waking = true;
    });
  }

  async #step(): Promise<number> {
    const { messages, counts } = this.#nextSend();
    if (messages.length === 0 && counts.size === 0 && this.#working) return 60_000;
    try {
      await this.#sender.send(messages);
    } catch (error) {
      this.#working = false;
      throw new Error(`Cannot publish to ${this.#topic}: ${describeError(error)}`, { cause: error });
    }
    this.#working = true;
    this.#workedAt = Date.now();
    for (const [entry, count] of counts) entry.stored += count;
    this.#remove(
      (entry) => entry.stored === entry.messages.length,
      (entry) => entry.resolve(),
    );
    return 0;
  }

  #nextSend(): { messages: Message[]; counts: Map<Entry, number> } {
    const messages: Message[] = [];
    const counts = new Map<Entry, number>();
    let bytes = 0;
    for (const entry of this.#queue) {
      counts.set(entry, 0);
      for (let index = entry.stored; index < entry.messages.length; index++) {
        const message = entry.messages[index]!;
        bytes += sizeOf(message);
        if (messages.length >= SEND_MESSAGES || (messages.length > 0 && bytes > SEND_BYTES))
          return { messages, counts };
        messages.push(message);
        counts.set(entry, index + 1 - entry.stored);
      }
    }
    return { messages, counts };
  }

  #expire(): void {
    const now = Date.now();
    this.#remove(
      (entry) => entry.deadline <= now,
      (entry) => entry.reject(new NotStored("unavailable")),
    );
    this.#expiry = this.#queue.length > 0 ? setTimeout(() => this.#expire(), 100) : undefined;
  }

  #remove(ended: (entry: Entry) => boolean, end: (entry: Entry) => void): void {
    this.#queue = this.#queue.filter((entry) => {
      if (!ended(entry)) return true;
      this.#bytes -= entry.bytes;
      end(entry);
      return false;
    });
  }
}

function sizeOf({ key, value }: Message): number {
  return key.length + (value?.length ?? 0) + OVERHEAD_BYTES;
}
