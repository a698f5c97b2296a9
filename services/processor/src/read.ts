import { hash } from "node:crypto";
import { describeError } from "@oncepost/core/config/error";
import { digest } from "@oncepost/core/identity";
import { NO_TENANT } from "@oncepost/core/tenant";
import type { Chunk } from "@oncepost/runtime/kafka/consumer";
import type { DeadLetter } from "@oncepost/runtime/store/dead-letters";
import { UnknownSchema } from "@oncepost/schemas/codec";
import { envelopes, type Envelope } from "@oncepost/schemas/event";

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const ORIGINS = ["webhook", "backfill", "reconciliation", "unsubscribe"];
/** Together, what one index entry holds must stay under Postgres's 2,704 bytes. */
const MAX_INDEXED_BYTES = 2400;
const LATEST_MS = Date.UTC(10_000, 0);

/** Where a record stands in its topic. */
export interface Position {
  partition: number;
  offset: number;
}

export interface Read {
  /** The chunks, each up to its first record that only a newer release can read. */
  chunks: Chunk[];
  /** The partitions that have such a record, and wait at it. */
  waiting: number[];
  events: (Position & { envelope: Envelope })[];
  unreadable: (Position & { letter: DeadLetter })[];
}

/** Decodes records. Whatever Postgres would refuse becomes a dead letter here, so that it cannot fail its batch. */
export function readChunks(topic: string, chunks: readonly Chunk[]): Read {
  const read: Read = { chunks: [], waiting: [], events: [], unreadable: [] };
  for (const chunk of chunks) {
    const { partition } = chunk;
    let { records } = chunk;
    for (const { offset, value } of records) {
      // A dispatcher's tick, whose only purpose is to move the offset.
      if (value.length === 0) continue;
      try {
        const envelope = check(envelopes.decode(value));
        if (envelope.unreadable === null) read.events.push({ partition, offset, envelope });
        else read.unreadable.push({ partition, offset, letter: unreadableDelivery(envelope, envelope.unreadable) });
      } catch (error) {
        if (error instanceof UnknownSchema) {
          records = records.filter((record) => record.offset < offset);
          read.waiting.push(partition);
          break;
        }
        const cause = `${topic}, partition ${partition}, offset ${offset}: ${describeError(error)}`;
        read.unreadable.push({
          partition,
          offset,
          letter: { id: digest(cause), tenant: NO_TENANT, source: "", cause, body: value },
        });
      }
    }
    if (records.length > 0) read.chunks.push({ ...chunk, records });
  }
  return read;
}

function check(envelope: Envelope): Envelope {
  if (envelope.unreadable !== null) return envelope;
  const { id, fingerprint, origin, tenant, resource, providerId, deliveryId, occurredAt, receivedAt } = envelope;
  if (!UUID.test(id) || (fingerprint !== null && !UUID.test(fingerprint))) throw new Error("an id is not a UUID");
  if (!ORIGINS.includes(origin)) throw new Error("the origin is not known");
  const feedback = envelope.feedback ?? [];
  if (feedback.some(({ operationId }) => operationId !== null && !UUID.test(operationId)))
    throw new Error("an operation's id is not a UUID");
  if (feedback.some(({ messageId, category }) => tooLong(tenant + messageId + category)))
    throw new Error("a message's id is too long");
  if (
    ![occurredAt, receivedAt, ...feedback.map(({ time }) => time)].every(
      (time) => Math.abs(time) < LATEST_MS / 5 || (time > 0 && time < LATEST_MS),
    )
  ) {
    throw new Error("a time is out of range");
  }
  if ([tenant + resource, providerId, deliveryId].some(tooLong)) throw new Error("an id or the resource is too long");
  return envelope;
}

function tooLong(text: string): boolean {
  return 3 * text.length > MAX_INDEXED_BYTES && Buffer.byteLength(text.replaceAll("\0", "\uFFFD")) > MAX_INDEXED_BYTES;
}

function unreadableDelivery({ tenant, source, deliveryId, payload }: Envelope, cause: string): DeadLetter {
  return { id: digest(tenant, source, hash("sha256", payload)), tenant, source, cause, deliveryId, body: payload };
}
