import type { Delivery, Reading, SourceEvent } from "@oncepost/core/sources/source";
import { toEnvelopes, type Arrival } from "@oncepost/runtime/envelopes";
import { NotStored, type Message, type Publisher } from "@oncepost/runtime/kafka/publisher";
import { maxEventBytes } from "@oncepost/runtime/kafka/topics";
import type { Service } from "@oncepost/runtime/service/service";
import { envelopes, type Envelope } from "@oncepost/schemas/event";
import type { Counter } from "prom-client";
import { lookUp } from "./endpoint.js";
import { Refused } from "./refusal.js";

/** With no tenant, the source is shared. */
type Posted = Omit<Arrival, "tenant"> & { tenant: string | undefined };

/** Publishes what a verified delivery holds: business events to one topic, and feedback to another. */
export class Capture {
  readonly #service: Service;
  readonly #events: Publisher;
  readonly #feedback: Publisher;
  readonly #deliveries: Counter;
  readonly #stored: Counter<"kind">;

  constructor(service: Service, events: Publisher, feedback: Publisher) {
    this.#service = service;
    this.#events = events;
    this.#feedback = feedback;
    this.#deliveries = service.metrics.counter("ingress_deliveries_total", "Deliveries that were stored.");
    this.#stored = service.metrics.counter("ingress_events_total", "Events that were stored.", ["kind"]);
  }

  /** Resolves once Kafka has acknowledged every event. */
  async store(reading: Reading, posted: Posted, delivery: Delivery): Promise<Envelope[]> {
    const tenant = posted.tenant ?? (await this.#owners(reading, posted.source));
    const stored = toEnvelopes(reading, { ...posted, tenant }, delivery.receivedAt);
    const events: Message[] = [];
    const feedback: Message[] = [];
    for (const envelope of stored) {
      const value = envelopes.encode(envelope);
      // Kafka would refuse it every time. Bytes can grow severalfold on their way from a form or a charset to JSON.
      if (value.length > maxEventBytes(this.#service.config)) return this.store(tooLarge(delivery), posted, delivery);
      (envelope.feedback ? feedback : events).push({ key: `${envelope.tenant}/${envelope.resource}`, value });
    }
    try {
      if (feedback.length === 0) await this.#events.publish(events);
      else await Promise.all([this.#feedback.publish(feedback), events.length > 0 && this.#events.publish(events)]);
    } catch (error) {
      throw error instanceof NotStored ? new Refused(error.why, error.message) : error;
    }
    this.#count(stored);
    return stored;
  }

  /** Finds the tenant of each business event of a shared source. */
  async #owners({ events }: Reading, source: string): Promise<(event: SourceEvent) => string | undefined> {
    const business = events.filter((event): event is SourceEvent => !("cause" in event) && !event.feedback);
    const accounts = business.map((event) => event.accounts);
    const tenants = await lookUp(this.#service.tenants.findByAccount(source, accounts));
    const owners = new Map(business.map((event, index) => [event, tenants[index]?.name]));
    return (event) => owners.get(event);
  }

  #count(stored: readonly Envelope[]): void {
    this.#deliveries.inc();
    for (const { unreadable, feedback } of stored) {
      this.#stored.inc({ kind: unreadable ? "unreadable" : feedback ? "feedback" : "event" });
    }
  }
}

function tooLarge({ body }: Delivery): Reading {
  return { events: [{ cause: "as JSON, an event is larger than the size limit", payload: body }], original: undefined };
}
