import { Publisher } from "@oncepost/runtime/kafka/publisher";
import type { Dispatcher } from "./context.js";

const TICK_MS = 2000;

/**
 * A restore shows in the processor's offsets, but a backlog or a reminder can go out while no webhook moves them. So
 * after any send, an empty record on the feedback topic does.
 */
export function tickAfterSends({ service, restore }: Dispatcher): void {
  const feedback = new Publisher(service, "feedback");
  let ticked: string | undefined;
  service.loop("leave word of sends in Kafka", async () => {
    const { witness } = restore;
    if (witness && witness !== ticked) await feedback.publish([{ key: "tick", value: Buffer.alloc(0) }]);
    ticked = witness;
    return TICK_MS;
  });
}
