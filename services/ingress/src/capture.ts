import type { Delivery, Reading } from "@oncepost/core/sources/source";
import { toEnvelopes, toMessage, type Arrival } from "@oncepost/runtime/envelopes";
import { NotStored, type Message, type Publisher } from "@oncepost/runtime/kafka/publisher";
import { maxEventBytes } from "@oncepost/runtime/kafka/topics";
import type { Service } from "@oncepost/runtime/service/service";
import type { Envelope } from "@oncepost/schemas/event";
import type { Counter } from "prom-client";
import { Refused } from "./refusal.js";

/** Publishes what a verified delivery holds: business events to one topic, and feedback to another. */
export class Capture {
  readonly #maxBytes: number;
  readonly #events: Publisher;
  readonly #feedback: Publisher;
  readonly #deliveries: Counter;
  readonly #stored: Counter<"kind">;

  constructor(service: Service, events: Publisher, feedback: Publisher) {
    this.#maxBytes = maxEventBytes(service.config);
    this.#events = events;
    this.#feedback = feedback;
    this.#deliveries = service.metrics.counter("ingress_deliveries_total", "Deliveries that were stored.");
    this.#stored = service.metrics.counter("ingress_events_total", "Events that were stored.", ["kind"]);
  }

  /** Resolves once Kafka has acknowledged every event. */
  async store(reading: Reading, arrival: Arrival, delivery: Delivery): Promise<Envelope[]> {
    const stored = toEnvelopes(reading, arrival, delivery.receivedAt);
    const events: Message[] = [];
    const feedback: Message[] = [];
    for (const envelope of stored) {
      const message = toMessage(envelope);
      // Kafka would refuse it every time. Bytes can grow severalfold on their way from a form or a charset to JSON.
      if (message.value.length > this.#maxBytes) return this.store(tooLarge(delivery), arrival, delivery);
      (envelope.feedback ? feedback : events).push(message);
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
