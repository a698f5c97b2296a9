import { listUnmatched } from "@oncepost/runtime/store/matching";
import type { feedback } from "../api/feedback.js";
import { Refusal, type Handlers } from "../handler.js";
import { startJob } from "./jobs.js";
import { suppressionHandlers } from "./suppressions.js";

export const feedbackHandlers: Handlers<typeof feedback> = {
  ...suppressionHandlers,

  unmatchedFeedback: (paging, { db, tenant }) => listUnmatched(db, tenant, paging),

  async backfill({ source, since, until, reason }, call) {
    const { backfill = {}, sources } = call.service.config;
    if (!Object.hasOwn(backfill, source)) {
      const others = Object.keys(backfill).join(", ");
      throw new Refusal(400, `The config has no backfill for "${source}".${others && ` It has one for: ${others}.`}`);
    }
    if (call.tenant !== null && sources[source]!.shared && !backfill[source]!.byAccount)
      throw new Refusal(400, `The list of "${source}" holds every tenant's events, so it cannot be run for one.`);
    if (since && Date.parse(since) >= (until ? Date.parse(until) : Date.now()))
      throw new Refusal(400, `"since" must be before ${until ? '"until"' : "now"}.`);
    return startJob(call, { kind: "backfill", params: { source, since, until }, preview: true, reason });
  },

  async rebuildProjections({ reason }, call) {
    if (call.tenant !== null) throw new Refusal(400, "A rebuild covers every tenant, so name none.");
    return startJob(call, { kind: "rebuild", reason });
  },

  async republish({ decisions, reason }, call) {
    if (call.service.config.analysts === false) throw new Refusal(409, "The config turns the analysts' topics off.");
    return startJob(call, { kind: "republish", params: { decisions }, reason });
  },
};
