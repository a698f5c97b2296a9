import { setTimeout as sleep } from "node:timers/promises";
import { endOf, type Chunk, type Consumer } from "@oncepost/runtime/kafka/consumer";
import { readExtents, type Extent } from "@oncepost/runtime/kafka/positions";
import { prefixed } from "@oncepost/runtime/kafka/topics";
import { detectRestore, haltForRestore, RestoreWatch } from "@oncepost/runtime/restore";
import type { Log } from "@oncepost/runtime/service/log";
import type { LoopStep } from "@oncepost/runtime/service/loop";
import type { Database } from "@oncepost/runtime/store/database";
import { openIncident, type IncidentKind } from "@oncepost/runtime/store/incidents";
import { advanceOffsets, openPartitions, readOffsets, type Advance } from "@oncepost/runtime/store/offsets";
import type { Position, Read } from "./read.js";

const BACKFILL = 'Recover what the providers still have with "oncepost backfill".';

export interface Alignment {
  advances: Advance[];
  /** Where to go on from in each partition, once the advances are committed. */
  positions: Map<number, number>;
  isNew(record: Position): boolean;
}

/** Squares what was fetched from one topic with the stored offsets, and names the disaster when they cannot agree. */
export class Positions {
  readonly kind: "events" | "feedback";
  readonly topic: string;
  readonly #db: Database;
  readonly #log: Log;
  /** What this process has itself committed. */
  readonly #applied = new Map<number, number>();
  /** Where the partitions ended when an added one was first seen. */
  #barrier: Extent[] = [];
  #warnedAt = 0;

  static async open(db: Database, log: Log, kind: Positions["kind"]): Promise<Positions> {
    const topic = prefixed(kind);
    if ((await readOffsets(db, topic)).size === 0) {
      await openPartitions(
        db,
        topic,
        (await readExtents(kind)).map(({ partition }) => partition),
      );
    }
    return new Positions(db, log, kind);
  }

  private constructor(db: Database, log: Log, kind: Positions["kind"]) {
    this.#db = db;
    this.#log = log;
    this.kind = kind;
    this.topic = prefixed(kind);
  }

  /** `unseen` are the records whose events are not stored. */
  async align(
    { chunks, waiting }: Read,
    stored: ReadonlyMap<number, number>,
    unseen: readonly Position[],
  ): Promise<Alignment> {
    const advances = new Map<number, Advance>();
    const positions = new Map<number, number>();
    for (const chunk of chunks) {
      const { partition } = chunk;
      const from = await this.#firstToApply(chunk, stored, unseen);
      if (from === undefined || from < chunk.from) positions.set(partition, from ?? chunk.from);
      else if (from < endOf(chunk)) advances.set(partition, { partition, from, to: endOf(chunk) });
    }
    for (const partition of waiting) {
      if (Date.now() - this.#warnedAt > 60_000) {
        this.#warnedAt = Date.now();
        this.#log.error({ topic: this.topic, partition }, "This partition waits at a record from a newer release.");
      }
      positions.set(partition, advances.get(partition)?.to ?? stored.get(partition) ?? 0);
    }
    // A partition that waits is fetched again at once.
    if (advances.size === 0 && positions.size > 0) await sleep(100);
    return {
      advances: [...advances.values()],
      positions,
      isNew: ({ partition, offset }) => offset >= (advances.get(partition)?.from ?? Infinity),
    };
  }

  applied(advances: readonly Advance[]): void {
    for (const { partition, to } of advances) this.#applied.set(partition, to);
  }

  /** Undefined when the partition must wait. */
  async #firstToApply(
    chunk: Chunk,
    stored: ReadonlyMap<number, number>,
    unseen: readonly Position[],
  ): Promise<number | undefined> {
    const { partition } = chunk;
    const next = stored.get(partition) ?? (await this.#openAdded(partition, stored));
    if (next === undefined) return undefined;
    if (chunk.from > next) return this.#explainGap(partition, next);
    // Records before the stored offset come again after each rebalance. We read through them and never seek past them,
    // because one that we have never seen shows that this is not the log that the offset belongs to.
    if (!unseen.some((one) => one.partition === partition && one.offset < next)) return next;
    const detail = `was recreated or lost its tail, so it is read again from ${chunk.from}. Events that it held beyond ${next} are gone.`;
    return this.#move("recreated", { partition, from: next, to: chunk.from }, `${detail} ${BACKFILL}`);
  }

  /** A rebalance can leave a harmless gap, which seeking back closes. A restore or retention leaves one too. */
  async #explainGap(partition: number, next: number): Promise<number> {
    const applied = this.#applied.get(partition) ?? 0;
    if (applied <= next) await detectRestore(this.#db);
    else
      await haltForRestore(
        this.#db,
        `${this.topic}, partition ${partition}, was applied up to ${applied}, but it holds ${next}`,
      );
    this.#applied.delete(partition);
    const { start } = (await readExtents(this.kind)).find((extent) => extent.partition === partition)!;
    if (start <= next) return next;
    const detail = `lost ${start - next} records (${next} to ${start - 1}) to retention before they were read.`;
    return this.#move("expired", { partition, from: next, to: start }, `${detail} ${BACKFILL}`);
  }

  /** What is gone cannot come back, and events are deduplicated, so going on is safe and keeps new mail flowing. */
  async #move(kind: IncidentKind, move: Advance, what: string): Promise<number> {
    const detail = `${this.topic}, partition ${move.partition}, ${what}`;
    await this.#db.transaction((tx) =>
      Promise.all([advanceOffsets(tx, this.topic, [move]), openIncident(tx, kind, detail)]),
    );
    this.#applied.delete(move.partition);
    this.#log.error({ incident: kind }, detail);
    return move.to;
  }

  /** A resource that has moved to an added partition may have earlier events in its old one, so those go first. */
  async #openAdded(added: number, stored: ReadonlyMap<number, number>): Promise<0 | undefined> {
    if (!this.#barrier.some(({ partition }) => partition === added)) this.#barrier = await readExtents(this.kind);
    if (this.#barrier.some(({ partition, start, end }) => start < end && (stored.get(partition) ?? end) < end)) {
      return undefined;
    }
    await openPartitions(
      this.#db,
      this.topic,
      this.#barrier.map(({ partition }) => partition),
    );
    return 0;
  }
}

/** After a restore a consumer stands beyond the stored offsets, and in a quiet partition no record would show it. */
export function rewindAfterRestore(db: Database, consumers: ReadonlyMap<string, Consumer>): LoopStep {
  const restore = new RestoreWatch(db);
  const before = new Map<string, Map<number, number>>();
  return async () => {
    for (const [topic, consumer] of (await restore.isHalted()) ? consumers : []) {
      const stored = await readOffsets(db, topic);
      for (const [partition, next] of stored) {
        if ((before.get(topic)?.get(partition) ?? next) === next) consumer.seek(partition, next);
      }
      before.set(topic, stored);
    }
    return 2000;
  };
}
