import { decide, fresh, resourceKey, rulesListeningTo } from "@oncepost/core/rules/decide";
import type { StoredEvent } from "@oncepost/core/rules/event";
import { endOf, type Chunk } from "@oncepost/runtime/kafka/consumer";
import { prefixed } from "@oncepost/runtime/kafka/topics";
import { insertDeadLetters } from "@oncepost/runtime/store/dead-letters";
import { recordOutcome } from "@oncepost/runtime/store/decisions";
import { insertDuplicates, insertEvents, surveyEvents, type Survey } from "@oncepost/runtime/store/events";
import { advanceOffsets, readOffsets, type Advance } from "@oncepost/runtime/store/offsets";
import type { Envelope } from "@oncepost/schemas/event";
import { announce, narrow, type Processor } from "./context.js";
import { readChunks, type Position } from "./read.js";

type Arrival = Envelope & StoredEvent & { payload: Buffer };

/** Applies one batch in one transaction, with a fixed number of statements. Gives each partition's next offset. */
export async function applyBatch(
  processor: Processor,
  kind: "events" | "feedback",
  chunks: Chunk[],
): Promise<Map<number, number>> {
  const { db, config, installation, metrics } = processor;
  const topic = prefixed(kind);
  const read = readChunks(topic, chunks);

  const [stored, surveys] = await db.transaction(
    (tx) =>
      Promise.all([
        readOffsets(tx, topic),
        surveyEvents(
          tx,
          read.events.map(({ envelope }) => envelope),
        ),
      ]),
    { byKey: true, atOnce: true },
  );
  const { advances, positions, isNew } = align(chunks, stored);
  if (advances.length === 0) return positions;

  const unreadable = read.unreadable.filter(isNew).map(({ letter }) => letter);
  const { arrivals, repeats, held } = sort(
    read.events.flatMap((one, index) => (isNew(one) ? [[one.envelope, surveys[index]!] as const] : [])),
  );
  // Feedback leaves no decisions unless a rule has opted in to it.
  const triggers = arrivals.filter((event) => !event.isFeedback || rulesListeningTo(config, event).length > 0);
  const decided = await decide(
    processor,
    triggers.map((event) => fresh(event)),
    "brief",
    held,
  );

  const { outcome, recorded, inserted } = await db.transaction(
    async (tx) => {
      const [, inserted] = await Promise.all([advanceOffsets(tx, topic, advances), insertEvents(tx, arrivals)]);
      const outcome = narrow(decided, ({ id }) => inserted.has(id));
      const [recorded] = await Promise.all([
        recordOutcome(tx, installation, outcome),
        insertDuplicates(tx, [...repeats, ...arrivals.filter(({ id }) => !inserted.has(id))]),
        insertDeadLetters(tx, unreadable),
      ]);
      return { outcome, recorded, inserted };
    },
    { byKey: true },
  );

  announce(processor, outcome, recorded);
  metrics.events.inc({ topic: kind, result: "new" }, inserted.size);
  metrics.events.inc({ topic: kind, result: "duplicate" }, arrivals.length + repeats.length - inserted.size);
  metrics.deadLetters.inc(unreadable.length);
  if (arrivals[0]) metrics.delay.observe({ topic: kind }, (Date.now() - arrivals[0].receivedAt) / 1000);
  return positions;
}

interface Alignment {
  advances: Advance[];
  positions: Map<number, number>;
  isNew(record: Position): boolean;
}

/** The stored offsets rule: records before them were applied already, and a chunk that starts beyond them must wait. */
function align(chunks: readonly Chunk[], stored: ReadonlyMap<number, number>): Alignment {
  const advances = new Map<number, Advance>();
  const positions = new Map<number, number>();
  for (const chunk of chunks) {
    const { partition } = chunk;
    const from = stored.get(partition) ?? 0;
    const applies = chunk.from <= from && from < endOf(chunk);
    if (applies) advances.set(partition, { partition, from, to: endOf(chunk) });
    positions.set(partition, applies ? endOf(chunk) : from);
  }
  return {
    advances: [...advances.values()],
    positions,
    isNew: ({ partition, offset }) => offset >= (advances.get(partition)?.from ?? Infinity),
  };
}

/** Sets apart the events that are known to be repeats, and marks the late ones among the rest. */
function sort(surveyed: readonly (readonly [Envelope, Survey])[]): {
  arrivals: Arrival[];
  repeats: Envelope[];
  held: Set<string>;
} {
  const arrivals = new Map<string, Arrival>();
  const repeats: Envelope[] = [];
  const held = new Set<string>();
  const newest = new Map<string, number>();
  for (const [envelope, survey] of surveyed) {
    if (survey.known || arrivals.has(envelope.id)) {
      repeats.push(envelope);
      continue;
    }
    const resource = resourceKey(envelope);
    const overtaken = envelope.occurredAt < (newest.get(resource) ?? -Infinity);
    if (!overtaken) newest.set(resource, envelope.occurredAt);
    if (survey.held) held.add(resource);
    arrivals.set(
      envelope.id,
      Object.assign(envelope, { late: survey.late || overtaken, isFeedback: envelope.feedback !== null }),
    );
  }
  return { arrivals: [...arrivals.values()], repeats, held };
}
