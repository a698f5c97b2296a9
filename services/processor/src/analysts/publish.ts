import { randomUUID } from "node:crypto";
import { chunks } from "@oncepost/core/collections";
import { Sender } from "@oncepost/runtime/kafka/sender";
import { ensureTopics, prefixed } from "@oncepost/runtime/kafka/topics";
import {
  endRound,
  leasePublishing,
  readRound,
  releasePublishing,
  startNoting,
  stopNotingIfUnread,
  waitingChanges,
} from "@oncepost/runtime/store/analysts";
import { insertJob } from "@oncepost/runtime/store/jobs";
import type { Processor } from "../context.js";
import { analystsFormat, openEncoders, type Encode, type Encoders, type Format } from "./encoders.js";
import { toMessageRecord } from "./message.js";

/** Most messages are admitted, sent and accepted within one pause, and so are published once. */
const PAUSE_MS = 2000;
/** With nothing to publish, how often to renew the lease. */
const RENEW_MS = 8000;
const SEND_RECORDS = 500;

/** Publishes what has changed, from a loop of its own, so that an outage here delays nothing else. */
export async function publishForAnalysts(processor: Processor): Promise<void> {
  const { db, config, service } = processor;
  const format = analystsFormat(config);
  if (!format) {
    service.loop("stop noting changes", () => db.transaction(stopNotingIfUnread).then(() => 60_000));
    return;
  }
  await service.persist("note changes for analysts", () => ensureNoting(processor));
  const publisher = new AnalystsPublisher(processor, format);
  service.onStop(() => publisher.close());
  service.loop("publish for analysts", () => publisher.step());
}

/** What changed while the topics were off is made up for by publishing everything. */
function ensureNoting({ db }: Processor): Promise<void> {
  return db.transaction(async (tx) => {
    if (!(await startNoting(tx))) return;
    await insertJob(tx, {
      kind: "republish",
      tenant: null,
      createdBy: "oncepost",
      reason: "the topics were turned on",
    });
  });
}

class AnalystsPublisher {
  readonly #id = randomUUID();
  readonly #processor: Processor;
  readonly #format: Format;
  readonly #messages = new Sender(prefixed("projections.messages"));
  readonly #decisions = new Sender(prefixed("projections.decisions"));
  #topicsExist = false;
  #renewAt = 0;
  #encoders: Encoders | undefined;

  constructor(processor: Processor, format: Format) {
    this.#processor = processor;
    this.#format = format;
  }

  async step(): Promise<number> {
    const { db, config, service } = this.#processor;
    const idle = (await waitingChanges(db)) === 0;
    if (idle && Date.now() < this.#renewAt) return PAUSE_MS;
    await ensureNoting(this.#processor);
    this.#renewAt = Date.now() + RENEW_MS;
    if ((await leasePublishing(db, this.#id)) === undefined) return PAUSE_MS;
    if (!this.#topicsExist) await ensureTopics(config, ["projections.messages", "projections.decisions"]);
    this.#topicsExist = true;
    if (idle) return PAUSE_MS;
    const encoders = (this.#encoders ??= await openEncoders(this.#format, service.stopping));

    // The lease's row stays locked while the state is read, so a higher revision never has an older state.
    const [revision, round] = await db.transaction(
      (tx) => Promise.all([leasePublishing(tx, this.#id), readRound(tx)]),
      { byKey: true },
    );
    if (revision === undefined) return PAUSE_MS;
    await send(this.#messages, encoders.messages, round.messages, (row) => toMessageRecord(row, revision));
    await send(this.#decisions, encoders.decisions, round.decisions, (row) => row);
    await endRound(db, this.#id, round);
    return round.full ? 0 : PAUSE_MS;
  }

  async close(): Promise<void> {
    await Promise.all([this.#messages.close(), this.#decisions.close()]);
    await releasePublishing(this.#processor.db, this.#id);
  }
}

async function send<Row extends { id: string | number }>(
  sender: Sender,
  encode: Encode,
  rows: readonly Row[],
  toRecord: (row: Row) => object | null,
): Promise<void> {
  for (const some of chunks(rows, SEND_RECORDS)) {
    const values = await Promise.all(some.map(toRecord).map((record) => record && encode(record)));
    await sender.send(values.map((value, index) => ({ key: String(some[index]!.id), value })));
  }
}
