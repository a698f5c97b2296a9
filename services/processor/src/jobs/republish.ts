import { setTimeout as sleep } from "node:timers/promises";
import { ConfigError } from "@oncepost/core/config/error";
import { idsAfter, noteChanged, ROUND_IDS, waitingChanges } from "@oncepost/runtime/store/analysts";
import { analystsFormat } from "../analysts/encoders.js";
import type { JobKind } from "./run.js";

const WAIT_MS = 500;

/** Notes everything as changed, a page at a time. The usual loop publishes it, so revisions keep rising. */
export const republish: JobKind<{ decisions?: boolean }, { of: "messages" | "decisions"; after: string | null }> = {
  async run({ db, config }, run) {
    if (!analystsFormat(config))
      throw new ConfigError('The analysts\' topics are off. Set SCHEMA_REGISTRY_URL, or analysts: { format: "json" }.');
    for (;;) {
      const { of, after } = run.cursor ?? { of: "messages", after: null };
      // Live changes must not queue behind the whole history.
      if ((await waitingChanges(db)) >= 2 * ROUND_IDS) {
        await sleep(WAIT_MS);
        await run.advance(run.cursor, () => []);
        continue;
      }
      const ids = await idsAfter(db, of, run.job.tenant, after);
      if (ids.length > 0) {
        await run.advance({ of, after: ids.at(-1)! }, async (tx) => {
          await noteChanged(tx, of, ids);
          return [{ outcome: `${of} queued for publishing`, count: ids.length }];
        });
      } else if (of === "messages" && run.job.params.decisions)
        await run.advance({ of: "decisions", after: null }, () => []);
      else return;
    }
  },
};
