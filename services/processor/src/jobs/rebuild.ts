import { FOLD_VERSION } from "@oncepost/core/projections/fold";
import { pageEnd, rebuildPage } from "@oncepost/runtime/store/projections";
import type { JobKind } from "./run.js";

/** Folds every stored fact afresh. It writes only projections, so it cannot send mail or change a suppression. */
export const rebuild: JobKind<unknown, { after: string | null }> = {
  async run({ db }, run) {
    for (let { after } = run.cursor ?? { after: "" }; after !== null; { after } = run.cursor!) {
      const page = { after, upTo: await pageEnd(db, after) };
      await run.advance(
        { after: page.upTo },
        async (tx) => {
          const { facts, wrong } = await rebuildPage(tx, page);
          return [
            { outcome: "facts folded", reason: `version ${FOLD_VERSION}`, count: facts },
            { outcome: "projections replaced", reason: "missing, outdated or different", count: wrong },
          ];
        },
        { byKey: true },
      );
    }
  },
};
