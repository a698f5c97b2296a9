import { touchByJob } from "@oncepost/runtime/store/audit";
import { CHANGEABLE, makeChange, weigh, type Change } from "@oncepost/runtime/store/repairs";
import { walkOperations, type OperationFilter, type State } from "@oncepost/runtime/store/search-operations";
import { isId, lookUpAll } from "@oncepost/runtime/store/terms";
import { END, type JobKind } from "./run.js";

const PAGE = 1000;

const WORDS: Record<Change, [preview: string, done: string]> = {
  retry: ["would retry", "retried"],
  cancel: ["would cancel", "canceled"],
  "settle-sent": ["would settle as sent", "settled as sent"],
  "settle-not-sent": ["would settle as not sent", "settled as not sent"],
};

/** Retries, cancels or settles the operations that match a filter. */
export const change: JobKind<OperationFilter & { change: Change; state?: State }, string> = {
  async run({ db, installation }, run) {
    const { id: jobId, tenant, preview, asOf, params } = run.job;
    const { change, state } = params;
    // Unless they are asked for or named, canceled operations are not retried, nor failed ones canceled.
    const usual = CHANGEABLE[change].filter((one) => one !== (change === "retry" ? "canceled" : "failed"));
    const states = state ? [state] : params.ids || isId(params.q) ? undefined : usual;
    const filter = {
      ...params,
      states,
      until: run.until(params.until),
      asOf,
    };

    const scope = { installation, tenant };
    const named = await lookUpAll(db, scope, params.q);

    while (run.cursor !== END) {
      const page = await walkOperations(db, scope, filter, { after: run.cursor ?? undefined, limit: PAGE }, named);
      await run.advance(page.next ?? END, async (tx) => {
        const candidates = await weigh(tx, change, page.items, !preview);
        const ids = candidates.filter(({ obstacle }) => !obstacle).map(({ id }) => id);
        if (!preview) await Promise.all([makeChange(tx, change, ids), touchByJob(tx, jobId, change, ids)]);
        return candidates.map(({ id, key, rule, obstacle }) => ({
          outcome: obstacle ? "left alone" : WORDS[change][preview ? 0 : 1],
          reason: obstacle ?? undefined,
          example: { id, label: `${rule} ${key}` },
        }));
      });
    }
  },
};
