import type { Config } from "@oncepost/core/config/config";
import { milliseconds } from "@oncepost/core/duration";
import type { Queryable } from "@oncepost/runtime/store/database";
import { agedEvents, purge, purgeLeftovers, retainedEvents } from "@oncepost/runtime/store/retention";
import type { Finding, JobKind } from "./run.js";

export function retentionMs({ retention = "30d" }: Config): number {
  return retention === "forever" ? Infinity : milliseconds(retention);
}

/** Drops old payloads and mail. Identities stay, so that a redelivery years later still sends nothing. */
export const retention: JobKind<unknown, string> = {
  everyMs: () => 3_600_000,

  async run({ db, config }, run) {
    const cutoff = new Date(Math.max(0, run.job.asOf.getTime() - retentionMs(config)));

    function purgePage(events: { id: string }[], cursor: string | null, covered: number): Promise<void> {
      const ids = events.map(({ id }) => id);
      async function write(tx: Queryable): Promise<Finding[]> {
        const count = await purge(tx, ids, cutoff);
        return [
          { outcome: "purged", count },
          { outcome: "kept", reason: "unfinished or recent work needs it", count: ids.length - count },
        ];
      }
      return run.advance(cursor, write, { byKey: true, covered });
    }

    await db.transaction((tx) => purgeLeftovers(tx, cutoff));
    for (let page = await retainedEvents(db, cutoff, undefined); page.length > 0;) {
      // Every try begins with these, so they are no headway.
      await purgePage(page, run.cursor, 0);
      page = await retainedEvents(db, cutoff, page.at(-1)!.id);
    }
    for (let page; (page = await agedEvents(db, cutoff, run.cursor)).length > 0;)
      await purgePage(page, page.at(-1)!.cursor, page.length);
  },
};
