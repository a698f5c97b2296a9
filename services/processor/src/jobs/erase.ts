import { setTimeout as sleep } from "node:timers/promises";
import { ConfigError } from "@oncepost/core/config/error";
import { addressHash } from "@oncepost/core/effects/address";
import { mentionsOf } from "@oncepost/core/effects/mentions";
import { touchByJob } from "@oncepost/runtime/store/audit";
import { eraseOperations, lockOperationsOf, type Person } from "@oncepost/runtime/store/erasure";
import { sweep, sweepPage, sweepSize, type SweepCursor } from "@oncepost/runtime/store/erasure-sweep";
import type { JobKind, Run } from "./run.js";

/** Longer than any attempt's lease. */
const SENDING_MS = 15 * 60_000;

type Cursor = SweepCursor & { passed: number };

/** Removes a person: first their own operations, which an index finds, then every mention in every table. */
export const erase: JobKind<unknown, Cursor> = {
  async run({ db, installation }, run) {
    const { tenant, secret: address } = run.job;
    const person = { tenant, addressHash: addressHash(installation, address!), mentions: mentionsOf(address!) };
    // Progress is in percent, since how many rows there are is no tenant's business.
    run.job.total = 100;
    const size = Math.max(1, await sweepSize(db));
    await eraseOwnOperations(run, person);

    for (;;) {
      const cursor = run.cursor ?? { place: 0, after: null, passed: 0 };
      const page = await sweepPage(db, cursor);
      const passed = cursor.passed + (page?.rows ?? 0);
      const covered = Math.max(0, (page ? Math.min(99, Math.floor((100 * passed) / size)) : 100) - run.job.done);
      if (!page) return run.advance(cursor, () => [], { covered });
      const next = { place: page.last === null ? page.place + 1 : page.place, after: page.last, passed };
      await run.advance(next, (tx) => sweep(tx, page, person), { covered });
    }
  },
};

/** One that is being sent is waited for: its answer may quote the address, or put it back in the queue. */
async function eraseOwnOperations(run: Run<unknown, Cursor>, person: Person): Promise<void> {
  const deadline = Date.now() + SENDING_MS;
  for (let remain = true; remain;) {
    let stuck = false;
    await run.advance(
      run.cursor,
      async (tx) => {
        const operations = await lockOperationsOf(tx, person);
        const ids = operations.filter(({ sending }) => !sending).map(({ id }) => id);
        [remain, stuck] = [operations.length > 0, operations.length > 0 && ids.length === 0];
        if (ids.length === 0) return [];
        const canceled = await eraseOperations(tx, ids);
        await touchByJob(tx, run.job.id, "erase", ids);
        return [
          { outcome: "operations erased", count: ids.length },
          { outcome: "unsent operations canceled", count: canceled },
        ];
      },
      { covered: 0 },
    );
    if (stuck && Date.now() > deadline)
      throw new ConfigError("A mail to this address is still being sent. Start a dispatcher, then erase again.");
    if (stuck) await sleep(250);
  }
}
