import type { Outcome } from "@oncepost/core/rules/decide";
import type { StoredEvent } from "@oncepost/core/rules/event";
import type { Tracing } from "@oncepost/runtime/service/tracing";
import type { Recorded } from "@oncepost/runtime/store/decisions";
import type { Envelope } from "@oncepost/schemas/event";

/** Opens a span for each event, which is stored as the parent of all that follows. Gives what ends them at the commit. */
export function traceEvents(tracing: Tracing, arrivals: readonly Envelope[], repeats: readonly Envelope[]): () => void {
  const events = [...arrivals, ...repeats];
  const stages = events.map((event) => {
    const stage = tracing.start("process", event.trace);
    event.trace = stage.traceparent;
    return stage;
  });
  return () =>
    events.forEach(({ id, tenant, source, type }, index) => {
      const result = index < arrivals.length ? "new" : "duplicate";
      stages[index]!.end({ event: id, tenant, source, type, result });
    });
}

/** Marks the moment at which each decision, parking and dead letter was committed. */
export function traceDecisions(tracing: Tracing, { rulings, parked, dead }: Outcome, { outcomes }: Recorded): void {
  const mark = (event: StoredEvent, outcome: string, rule?: string): void =>
    tracing.start("decide", event.trace).end({ event: event.id, rule, outcome }, outcome === "dead letter");
  rulings.forEach(({ event, rule }, index) => mark(event, outcomes[index]!, rule ?? undefined));
  for (const { event } of parked) mark(event, "parked");
  for (const { event, rule } of dead) mark(event, "dead letter", rule);
}
