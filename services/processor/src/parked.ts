import { setTimeout as sleep } from "node:timers/promises";
import { chunks, groupBy } from "@oncepost/core/collections";
import { describeError } from "@oncepost/core/config/error";
import { decide, resourceKey, type Outcome, type Undecided } from "@oncepost/core/rules/decide";
import type { Loop } from "@oncepost/runtime/service/loop";
import { recordOutcome } from "@oncepost/runtime/store/decisions";
import { leaseParked, lockLines, parkedTenants, unpark } from "@oncepost/runtime/store/parked";
import { announce, type Processor } from "./context.js";

const POLL_MS = 1000;
/** With nothing parked. What this processor parks wakes the loop, so this finds only what others have parked. */
const IDLE_POLL_MS = 3000;
/** Events in hand at once, over all tenants. */
const MOST_EVENTS = 5000;
const TENANTS_AT_ONCE = 100;
/** After a long line of which nothing could be decided, so that a backlog does not hammer an owner that is down. */
const REST_MS = 500;

/** Tries parked events again when they are due. Each tenant goes at its own pace, so a hanging shop stalls only itself. */
export function retryParked(processor: Processor): Loop {
  const { db, service } = processor;
  const busy = new Map<string, Promise<void>>();
  let inHand = 0;
  service.onStop(() => Promise.all(busy.values()));

  function begin(tenant: string, line: readonly Undecided[]): void {
    inHand += line.length;
    const retrying = retry(processor, line)
      .catch((error: unknown) => service.log.warn(`Parked events stay parked: ${describeError(error)}`))
      .finally(() => {
        inHand -= line.length;
        busy.delete(tenant);
        loop.wake();
      });
    busy.set(tenant, retrying);
  }

  const loop = service.loop("retry parked events", async () => {
    const idle = inHand < MOST_EVENTS ? (await parkedTenants(db)).filter(({ tenant }) => !busy.has(tenant)) : [];
    const due = idle.filter(({ dueInMs }) => dueInMs <= 0).map(({ tenant }) => tenant);
    if (due.length === 0) return idle[0] ? Math.min(idle[0].dueInMs, POLL_MS) : IDLE_POLL_MS;
    let leased = 0;
    // The list costs a look at every tenant with parked events, so it is used up before it is read again.
    for (const tenants of chunks(due, TENANTS_AT_ONCE)) {
      if (inHand >= MOST_EVENTS) break;
      const events = await leaseParked(db, tenants);
      leased += events.length;
      for (const [tenant, line] of groupBy(events, ({ event }) => event.tenant)) begin(tenant, line);
    }
    return leased > 0 ? 0 : 50;
  });
  return loop;
}

async function retry(processor: Processor, line: readonly Undecided[]): Promise<void> {
  const decided = await decide(processor, line, "patient");
  const { outcome, recorded } = await processor.db.transaction(
    async (tx) => {
      // A lease that ran out lets another processor get there first.
      const moved = await lockLines(tx, line);
      const outcome = narrow(decided, (event) => !moved.has(resourceKey(event)));
      const staying = new Set(outcome.parked.map(({ event }) => event.id));
      const leaving = line
        .map(({ event }) => event)
        .filter((event) => !moved.has(resourceKey(event)) && !staying.has(event.id));
      const [, recorded] = await Promise.all([unpark(tx, leaving), recordOutcome(tx, processor.installation, outcome)]);
      return { outcome, recorded };
    },
    { byKey: true },
  );
  announce(processor, outcome, recorded);
  if (line.length >= 100 && outcome.parked.length === line.length) await sleep(REST_MS);
}

/** The part of an outcome that is about the events that pass. */
function narrow(outcome: Outcome, passes: (event: Outcome["dead"][number]["event"]) => boolean): Outcome {
  return {
    rulings: outcome.rulings.filter(({ event }) => passes(event)),
    parked: outcome.parked.filter(({ event }) => passes(event)),
    dead: outcome.dead.filter(({ event }) => passes(event)),
  };
}
