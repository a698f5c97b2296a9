import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import kafkajs, { type Broker, type Cluster, type Consumer, type EachBatchPayload } from "kafkajs";
import type { Service } from "../service/service.js";
import { numberSetting } from "../service/settings.js";
import { FAIL_OVER_RETRY_MS, kafkaClient, NO_RETRIES } from "./client.js";
import { groupHooks } from "./patches.js";

/** With no heartbeat for this long, the consumer is made anew. Fetches prove nothing: they work outside a group too. */
const STALL_MS = 30_000;
const BUSY_RECORDS = 16;
const LONGEST_GATHER_MS = 150;

/** kafkajs's types leave this call out. */
interface Coordinator extends Broker {
  leaveGroup(member: { groupId: string; memberId: string }): Promise<unknown>;
}

export interface KafkaRecord {
  offset: number;
  value: Buffer;
}

/** Consecutive records of one partition. */
export interface Chunk {
  partition: number;
  /** Where the fetch began. The first record's offset may be later, as a log can have holes. */
  from: number;
  records: KafkaRecord[];
}

export interface MemberOptions {
  topic: string;
  group: string;
  /** Where a new group starts, and where an offset that is out of range resets to. */
  fromBeginning: boolean;
  /** The service is healthy without it. */
  optional?: boolean | undefined;
  /** After each join. The position has gone back to the group's committed offsets. */
  onJoin(partitions: number[]): void;
  onChunk(chunk: Chunk): void;
  /** While true, nothing more is fetched. */
  isFull(): boolean;
}

/** Stays in a consumer group until shutdown, and makes a new consumer whenever the last one crashes or stalls. */
export class Member {
  readonly #options: MemberOptions;
  readonly #sessionTimeout = numberSetting("KAFKA_SESSION_TIMEOUT_MS", 1000, 300_000) ?? 6000;
  #consumer: Consumer | undefined;
  /** The present consumer's connections. */
  #cluster: Cluster | undefined;
  /** The id under which a consumer of ours may still be in the group. */
  #memberId: string | undefined;
  #joined = false;
  #gathered = 0;
  #resumeAt = 0;
  #activeAt = Date.now();

  constructor(service: Service, options: MemberOptions) {
    this.#options = options;
    service.loop(`consume ${options.topic}`, () => this.#serve(service.stopping), FAIL_OVER_RETRY_MS);
    if (options.optional) return;
    service.health.readyWhen(`joined ${options.group}`, () => this.#joined);
    service.health.aliveWhen(`fetching ${options.topic}`, () => Date.now() - this.#activeAt < 3 * STALL_MS);
  }

  seek(partition: number, offset: number): void {
    if (this.#joined) this.#consumer?.seek({ topic: this.#options.topic, partition, offset: String(offset) });
  }

  async commit(positions: ReadonlyMap<number, number>): Promise<void> {
    if (!this.#joined) throw new Error("Not in the group just now");
    const { topic } = this.#options;
    await this.#consumer?.commitOffsets(
      [...positions].map(([partition, next]) => ({ topic, partition, offset: String(next) })),
    );
  }

  async #serve(stopping: AbortSignal): Promise<number> {
    if (stopping.aborted) return STALL_MS;
    const consumer = (this.#consumer = this.#create());
    const ended = new AbortController();
    const stop = (): void => ended.abort();
    const end = new Promise((resolve) => ended.signal.addEventListener("abort", resolve));
    stopping.addEventListener("abort", stop);
    consumer.on(consumer.events.CRASH, ({ payload }) => ended.abort(payload.error));
    this.#activeAt = Date.now();
    const watchdog = setInterval(() => {
      if (Date.now() - this.#activeAt > STALL_MS) ended.abort(new Error("The consumer stalled"));
    }, 5000);
    const running = this.#run(consumer).catch((error: unknown) => ended.abort(error));
    await end;
    clearInterval(watchdog);
    stopping.removeEventListener("abort", stop);
    this.#joined = false;
    // A consumer that is stuck may never finish leaving.
    await Promise.race([
      running.then(() => consumer.disconnect()).catch(() => undefined),
      sleep(3000, 0, { ref: false }),
    ]);
    if (!stopping.aborted) throw ended.signal.reason;
    return STALL_MS;
  }

  #create(): Consumer {
    const beatMs = Math.min(1000, Math.floor(this.#sessionTimeout / 6));
    const consumer: Consumer = kafkaClient().consumer({
      groupId: this.#options.group,
      sessionTimeout: this.#sessionTimeout,
      rebalanceTimeout: this.#sessionTimeout,
      heartbeatInterval: beatMs,
      maxWaitTimeInMs: beatMs,
      metadataMaxAge: 5000,
      maxBytesPerPartition: 1024 * 1024,
      maxBytes: 8 * 1024 * 1024,
      allowAutoTopicCreation: false,
      // The usual assigner. kafkajs hands out its cluster nowhere else.
      partitionAssigners: [
        (context) => {
          this.#cluster = context.cluster;
          groupHooks.set(context.cluster, {
            mayFetch: () => this.#mayFetch(),
            onTry: (memberId) => {
              if (consumer === this.#consumer) this.#memberId = memberId;
            },
          });
          return kafkajs.PartitionAssigners.roundRobin(context);
        },
      ],
      // Few, since it never looks for a new coordinator while it retries.
      retry: { ...NO_RETRIES, retries: 2, restartOnFailure: () => Promise.resolve(false) },
    });
    consumer.on(consumer.events.HEARTBEAT, () => {
      if (consumer === this.#consumer) this.#activeAt = Date.now();
    });
    consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
      if (consumer !== this.#consumer) return;
      this.#joined = true;
      this.#options.onJoin(payload.memberAssignment[this.#options.topic] ?? []);
    });
    return consumer;
  }

  async #run(consumer: Consumer): Promise<void> {
    await consumer.connect();
    await consumer.subscribe({ topic: this.#options.topic, fromBeginning: this.#options.fromBeginning });
    await this.#dismissPredecessor();
    await consumer.run({
      autoCommit: false,
      eachBatchAutoResolve: false,
      eachBatch: async (payload) => this.#take(consumer, payload),
    });
  }

  /** A consumer that lost its coordinator, or failed while joining, has not left. The group would wait a session for it. */
  async #dismissPredecessor(): Promise<void> {
    const [groupId, memberId] = [this.#options.group, this.#memberId];
    if (memberId === undefined) return;
    const coordinator = (await this.#cluster!.findGroupCoordinator({ groupId })) as Coordinator;
    await coordinator.leaveGroup({ groupId, memberId }).catch((error: { type?: string }) => {
      if (error.type !== "UNKNOWN_MEMBER_ID") throw error;
    });
    this.#memberId = undefined;
  }

  /** Hands the records on at once, so that fetching and heartbeats never wait for the work on them. */
  #take(consumer: Consumer, { batch, isRunning, isStale, resolveOffset }: EachBatchPayload): void {
    if (!isRunning() || isStale() || consumer !== this.#consumer) return;
    this.#options.onChunk({
      partition: batch.partition,
      from: Number((batch as typeof batch & { fetchedOffset: string }).fetchedOffset),
      records: batch.messages.map(({ offset, value }) => ({ offset: Number(offset), value: value ?? Buffer.alloc(0) })),
    });
    resolveOffset(batch.lastOffset());
    if (batch.offsetLag() === "0") this.#gathered += batch.messages.length;
  }

  /**
   * Every fetch and transaction has a fixed cost, so after a busy fetch that caught up we let records gather. The pause
   * follows the fetch's size: it grows above about 1,000 records a second, and below that it dies away.
   */
  async #mayFetch(): Promise<boolean> {
    const now = performance.now();
    if (this.#gathered >= BUSY_RECORDS) this.#resumeAt = now + Math.min(this.#gathered, LONGEST_GATHER_MS);
    this.#gathered = 0;
    // What was just fetched goes first.
    await (now < this.#resumeAt ? sleep(this.#resumeAt - now) : nextTurn());
    if (!this.#options.isFull()) return true;
    await sleep(10);
    return false;
  }
}
