import { groupBy, obtain } from "@oncepost/core/collections";
import type { Envelope } from "@oncepost/schemas/event";
import { toMessage } from "../envelopes.js";
import type { Service } from "../service/service.js";
import { Publisher } from "./publisher.js";

/** Long enough to connect first, and short enough not to hold up a shutdown. */
const DEADLINE_MS = 8000;

/** Publishes events that came by no webhook to the topics that webhooks go to. It connects when first used. */
export function eventPublisher(service: Service): (envelopes: readonly Envelope[]) => Promise<void> {
  const publishers = new Map<string, Publisher>();
  return async (envelopes) => {
    service.stopping.throwIfAborted();
    const byTopic = groupBy(envelopes, ({ feedback }) => (feedback ? ("feedback" as const) : ("events" as const)));
    await Promise.all(
      [...byTopic].map(([topic, some]) =>
        obtain(publishers, topic, () => new Publisher(service, topic)).publish(some.map(toMessage), DEADLINE_MS),
      ),
    );
  };
}
