import { readExtents, type Extent } from "./kafka/positions.js";
import type { Queryable } from "./store/database.js";
import { hasAttempt, openIncident, readHalt, refuseIfRestored } from "./store/incidents.js";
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

export async function detectRestore(db: Queryable): Promise<void> {
  const evidence = await evidenceOfRestore(db);
  if (evidence) await haltForRestore(db, evidence);
}

/** Offsets are committed to Kafka only after Postgres has them, so Kafka being ahead gives a restore away. */
export async function evidenceOfRestore(db: Queryable): Promise<string | undefined> {
  const extents = await captureExtents();
  for (const topic of new Set(extents.map((extent) => extent.topic))) {
    const stored = await readOffsets(db, topic);
    const ahead = extents.find(
      (one) => one.topic === topic && one.committed > (stored.get(one.partition) ?? 0) && one.committed <= one.end,
    );
    if (!ahead) continue;
    const { partition, committed } = ahead;
    return `${topic}, partition ${partition}, was applied up to ${committed}, but it holds ${stored.get(partition) ?? 0}`;
  }
  return undefined;
}

/** Looks for a restore at first, and again whenever one could have happened. */
export class RestoreWatch {
  readonly #db: Queryable;
  #checked: string | undefined;
  /** The last attempt that this process committed. A database without it has lost commits. */
  witness: string | undefined;

  constructor(db: Queryable) {
    this.#db = db;
  }

  async isHalted(): Promise<boolean> {
    const { incarnation, halted } = await readHalt(this.#db);
    if (incarnation === this.#checked) return halted;
    if (this.witness && !(await hasAttempt(this.#db, this.witness))) {
      await haltForRestore(this.#db, `it lacks the attempt ${this.witness}, which was committed`);
    }
    await detectRestore(this.#db);
    this.witness = undefined;
    this.#checked = incarnation;
    return this.isHalted();
  }

  /** Fails a claim's transaction on a database that is halted, or that has not been looked at since it changed. */
  readonly guard = (tx: Queryable): Promise<void> => refuseIfRestored(tx, this.#checked);
}
