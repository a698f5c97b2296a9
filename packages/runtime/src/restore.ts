import { readExtents, type Extent } from "./kafka/positions.js";
import type { Log } from "./service/log.js";
import type { Queryable } from "./store/database.js";
import { openIncident, readHalt } from "./store/incidents.js";
import { readOffsets } from "./store/offsets.js";

export const HALTED = 'Sending is halted, because Postgres was restored from a backup. Run "oncepost recover".';

async function captureExtents(): Promise<Extent[]> {
  return (await Promise.all([readExtents("events"), readExtents("feedback")])).flat();
}

/** Halts sending. The database has forgotten some of what was sent, so it would send that again. */
export async function haltForRestore(db: Queryable, evidence: string): Promise<void> {
  const ends = (await captureExtents()).flatMap(({ topic, partition, start, end }) =>
    end > start ? [{ topic, partition, offset: end }] : [],
  );
  await openIncident(db, "restored", `Postgres was restored from a backup, or replaced: ${evidence}.`, ends);
}

/** Offsets are committed to Kafka only after Postgres has them, so Kafka being ahead gives a restore away. */
export async function detectRestore(db: Queryable): Promise<void> {
  const extents = await captureExtents();
  for (const topic of new Set(extents.map((extent) => extent.topic))) {
    const stored = await readOffsets(db, topic);
    const ahead = extents.find(
      (one) => one.topic === topic && one.committed > (stored.get(one.partition) ?? 0) && one.committed <= one.end,
    );
    if (!ahead) continue;
    const { partition, committed } = ahead;
    return haltForRestore(
      db,
      `${topic}, partition ${partition}, was applied up to ${committed}, but it holds ${stored.get(partition) ?? 0}`,
    );
  }
}

/** Gives a check of whether sending is halted. It looks for a restore at first, and whenever one could have happened. */
export function watchForRestore(db: Queryable, log?: Log): () => Promise<boolean> {
  let checked: string | undefined;
  let wasHalted = false;
  return async () => {
    let state = await readHalt(db);
    if (state.incarnation !== checked) {
      await detectRestore(db);
      checked = state.incarnation;
      state = await readHalt(db);
    }
    if (state.halted && !wasHalted) log?.error(HALTED);
    return (wasHalted = state.halted);
  };
}
