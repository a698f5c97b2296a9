import type { Deciding, Outcome } from "@oncepost/core/rules/decide";
import type { Metrics } from "@oncepost/runtime/service/metrics";
import type { Service } from "@oncepost/runtime/service/service";
import type { Recorded } from "@oncepost/runtime/store/decisions";
import type { Store } from "@oncepost/runtime/store/open";
import type { OutboxRow, Wakes } from "@oncepost/runtime/store/outbox";
import type { Envelope } from "@oncepost/schemas/event";
import type { Counter, Histogram } from "prom-client";
import { traceDecisions } from "./spans.js";

/** What the processor's steps share. */
export interface Processor extends Store, Deciding {
  service: Service;
  metrics: ProcessorMetrics;
  relay(row: OutboxRow & Wakes): void;
  /** Hands in events that came by no webhook. */
  publish(envelopes: readonly Envelope[]): Promise<void>;
  wakeParked(): void;
  /** Feedback has come, which may have beaten its send's reply. */
  expectLateMatches(): void;
}

interface ProcessorMetrics {
  events: Counter<"topic" | "result">;
  decisions: Counter<"outcome">;
  parkings: Counter;
  deadLetters: Counter;
  delay: Histogram<"topic">;
}

export function processorMetrics(metrics: Metrics): ProcessorMetrics {
  return {
    events: metrics.counter("events_total", "Events read from Kafka, new or duplicate.", ["topic", "result"]),
    decisions: metrics.counter("decisions_total", "Decisions, by outcome.", ["outcome"]),
    parkings: metrics.counter("parkings_total", "Times that an event was parked, or stayed parked after a try."),
    deadLetters: metrics.counter("dead_letters_total", "Dead letters made."),
    delay: metrics.seconds("processing_delay", "From receipt of a batch's first event to the batch's commit.", [
      "topic",
    ]),
  };
}

/** What follows the commit of any decisions. */
export function announce(processor: Processor, outcome: Outcome, recorded: Recorded): void {
  const { metrics, service } = processor;
  if (recorded.outbox) processor.relay(recorded.outbox);
  if (outcome.parked.length > 0) processor.wakeParked();
  for (const kind of ["admitted", "duplicate", "skipped"] as const) {
    metrics.decisions.inc({ outcome: kind }, recorded.outcomes.filter((one) => one === kind).length);
  }
  if (service.tracing) traceDecisions(service.tracing, outcome, recorded);
  metrics.parkings.inc(outcome.parked.length);
  metrics.deadLetters.inc(outcome.dead.length);
  for (const { event, rule } of outcome.dead) service.log.warn({ event: event.id, rule }, "dead letter");
}
