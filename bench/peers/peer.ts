import type { Form } from "../harness/contenders.ts";
import { group } from "./group.ts";
import type { StripeEvent } from "./stripe.ts";

/** Resolves once the event is stored. */
export type Enqueue = (event: StripeEvent) => Promise<unknown>;

export type StartPeer = (options: { form: Form; works: boolean }) => Promise<Enqueue>;

/** Group commit around a queue's bulk call. Both queues refuse a call that holds one event twice. */
export function groupEnqueues(store: (events: StripeEvent[]) => Promise<unknown>): Enqueue {
  const storeDistinct = async (events: StripeEvent[]): Promise<void[]> => {
    await store([...new Map(events.map((event) => [event.id, event])).values()]);
    return [];
  };
  return group(storeDistinct, { most: 1000, atOnce: 1 });
}
