import { decide, fresh, resourceKey } from "@oncepost/core/rules/decide";
import type { StoredEvent } from "@oncepost/core/rules/event";
import type { Chunk } from "@oncepost/runtime/kafka/consumer";
import { insertDeadLetters } from "@oncepost/runtime/store/dead-letters";
import { recordOutcome } from "@oncepost/runtime/store/decisions";
import { insertDuplicates, insertEvents, surveyEvents, type Survey } from "@oncepost/runtime/store/events";
import { advanceOffsets, readOffsets } from "@oncepost/runtime/store/offsets";
import { retainEvents } from "@oncepost/runtime/store/retention";
import type { Envelope } from "@oncepost/schemas/event";
import { announce, type Processor } from "./context.js";
import { applyFeedback } from "./feedback.js";
import { retentionMs } from "./jobs/retention.js";
import type { Alignment, Positions } from "./positions.js";
import { readChunks, type Read } from "./read.js";
import { traceEvents } from "./spans.js";

type Arrival = Envelope & StoredEvent & { payload: Buffer };

/** Applies one batch in one transaction, with a fixed number of statements. Gives each partition's next offset. */
export async function applyBatch(processor: Processor, log: Positions, chunks: Chunk[]): Promise<Map<number, number>> {
  const { db, installation, metrics } = processor;
  const { topic, kind } = log;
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
    { routine: true, atOnce: true, onlyReads: true },
  );
  const unseen = read.events.filter((_, index) => !surveys[index]!.known);
  const { advances, positions, isNew } = await log.align(read, stored, unseen);
  if (advances.length === 0) return positions;

  const unreadable = read.unreadable.filter(isNew).map(({ letter }) => letter);
  const { arrivals, repeats, held } = sort(read.events, surveys, isNew);
  const { tracing } = processor.service;
  const endSpans = tracing && traceEvents(tracing, arrivals, repeats);
  // Feedback reaches a rule later, once it has been matched to its operation.
  const triggers = arrivals.filter((event) => !event.isFeedback);
  const outcome = await decide(
    processor,
    triggers.map((event) => fresh(event)),
    "brief",
    held,
  );

  const feedback = arrivals.filter((event) => event.isFeedback);
  // The margin covers a run of retention that starts before this batch commits.
  const agedAt = Date.now() - 0.9 * retentionMs(processor.config);
  const aged = arrivals.filter(({ receivedAt }) => receivedAt < agedAt).map(({ id }) => id);
  const [, , recorded, followed] = await db.transaction(
    (tx) =>
      Promise.all([
        advanceOffsets(tx, topic, advances),
        insertEvents(tx, arrivals),
        recordOutcome(tx, installation, outcome),
        applyFeedback(processor, tx, feedback),
        insertDuplicates(tx, repeats),
        insertDeadLetters(tx, unreadable),
        retainEvents(tx, aged),
      ]),
    // Feedback alone needs one statement's answer to write the next.
    { routine: true, atOnce: feedback.length === 0 },
  );

  log.applied(advances);
  announce(processor, outcome, recorded);
  endSpans?.();
  if (followed.triggers > 0) processor.wakeParked();
  metrics.events.inc({ topic: kind, result: "new" }, arrivals.length);
  metrics.events.inc({ topic: kind, result: "duplicate" }, repeats.length);
  metrics.deadLetters.inc(unreadable.length);
  if (arrivals[0]) metrics.delay.observe({ topic: kind }, (Date.now() - arrivals[0].receivedAt) / 1000);
  return positions;
}

/** Sets apart the events that are known to be repeats, and marks the late ones among the rest. */
function sort(
  events: Read["events"],
  surveys: readonly Survey[],
  isNew: Alignment["isNew"],
): { arrivals: Arrival[]; repeats: Envelope[]; held: Set<string> } {
  const arrivals: Arrival[] = [];
  const repeats: Envelope[] = [];
  const held = new Set<string>();
  const seen = new Set<string>();
  const newest = new Map<string, number>();
  for (const [index, record] of events.entries()) {
    if (!isNew(record)) continue;
    const { envelope } = record;
    const { id, fingerprint } = envelope;
    const survey = surveys[index]!;
    if (survey.known || seen.has(id) || (fingerprint !== null && seen.has(fingerprint))) {
      repeats.push(envelope);
      continue;
    }
    seen.add(id);
    if (fingerprint !== null) seen.add(fingerprint);
    const resource = resourceKey(envelope);
    const overtaken = envelope.occurredAt < (newest.get(resource) ?? -Infinity);
    if (!overtaken) newest.set(resource, envelope.occurredAt);
    if (survey.held) held.add(resource);
    const arrival = envelope as Arrival;
    arrival.late = survey.late || overtaken;
    arrival.isFeedback = envelope.feedback !== null;
    arrivals.push(arrival);
  }
  return { arrivals, repeats, held };
}
