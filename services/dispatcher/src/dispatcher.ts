import { consume } from "@oncepost/runtime/kafka/consumer";
import { ensureTopics } from "@oncepost/runtime/kafka/topics";
import { HALTED } from "@oncepost/runtime/restore";
import { channelTo } from "@oncepost/runtime/service/neighbours";
import type { Service } from "@oncepost/runtime/service/service";
import { openStore } from "@oncepost/runtime/store/open";
import { activePauses } from "@oncepost/runtime/store/pauses";
import { dueLanes, type Lane } from "@oncepost/runtime/store/queue";
import { wakes } from "@oncepost/schemas/outbox";
import { createDispatcher } from "./context.js";
import { Lanes } from "./lanes.js";
import { reconcileMail } from "./reconcile.js";
import { SharedLimits } from "./shared-limits.js";
import { tickAfterSends } from "./ticks.js";
import { settleUnknown } from "./unknown.js";

const POLL_MS = 1000;
const UNTIL_WOKEN_MS = 60_000;
const POLLING = { routine: true, atOnce: true, onlyReads: true };

export async function start(service: Service): Promise<void> {
  const [store, shared] = await Promise.all([
    openStore(service),
    SharedLimits.open(service),
    service.persist("reach Kafka", () => ensureTopics(service.config, ["events", "feedback", "outbox"])),
  ]);
  const dispatcher = createDispatcher(service, store, shared, (lane, inMs) => lanes.wake(lane, inMs));
  const lanes = new Lanes(dispatcher);

  // The rows decide. This finds retries, delayed sends, and work whose message was lost.
  const finding = service.loop("find due work", async () => {
    for (const lane of await store.db.transaction(dueLanes, POLLING)) lanes.wake(lane);
    return UNTIL_WOKEN_MS;
  });
  // Apart from the above, which takes longer the more lanes there are. Pauses that are not refreshed hold every lane.
  let halted = false;
  service.loop("read the pauses", async () => {
    const wasHalted = halted;
    halted = await dispatcher.restore.isHalted();
    if (halted && !wasHalted) service.log.error(HALTED);
    if (halted) return POLL_MS;
    dispatcher.pauses.refresh(await store.db.transaction(activePauses, POLLING));
    finding.wake();
    return POLL_MS;
  });
  settleUnknown(dispatcher);
  reconcileMail(dispatcher);
  tickAfterSends(dispatcher);

  const nearby = channelTo(service, "dispatcher");
  if (nearby) nearby.onmessage = ({ data }) => (data as Lane[]).forEach((lane) => lanes.wake(lane));
  consume(service, {
    topic: "outbox",
    fromBeginning: false,
    async handle(chunks) {
      for (const { value } of chunks.flatMap(({ records }) => records)) {
        try {
          lanes.wake(wakes.decode(value));
        } catch {
          service.log.warn("An outbox message could not be read. Its work is found by polling.");
        }
      }
    },
  });
}
