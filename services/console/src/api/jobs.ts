import { z } from "zod";
import { count, id, maybeText, pageOf, paging, reason, route, term, time } from "./route.js";

/** The outcome of what a confirmed job leaves out, unless it is told `includeDoubtful`. */
export const DOUBTFUL = "needs confirmation";

export const job = z.object({
  id,
  kind: z.string(),
  tenant: maybeText,
  params: z.record(z.string(), z.unknown()),
  preview: z.boolean().describe("It changes nothing, and can be confirmed once it is done."),
  confirmedAs: id.nullable().describe("Of a preview: the job that carries it out."),
  state: z.enum(["queued", "running", "done", "failed", "canceled"]),
  done: count,
  total: count.nullable(),
  tally: z
    .array(
      z.object({
        outcome: z.string().describe('Such as "would send", "already sent", "suppressed" or "needs confirmation".'),
        reason: maybeText,
        count,
        examples: z.array(z.object({ id: z.string().describe("A term for the timeline."), label: z.string() })),
      }),
    )
    .describe("What it found or did so far."),
  error: maybeText,
  createdBy: maybeText.describe("Null for a scheduled job."),
  reason: maybeText,
  createdAt: time,
  finishedAt: time.nullable(),
});
export type Job = z.infer<typeof job>;

export const jobs = {
  jobs: route({
    method: "GET",
    path: "/api/jobs",
    summary: "List jobs, newest first",
    input: { kind: term.optional(), ...paging },
    output: pageOf(job),
  }),
  job: route({ method: "GET", path: "/api/jobs/:id", summary: "A job's progress", input: { id }, output: job }),
  confirmJob: route({
    method: "POST",
    path: "/api/jobs/:id/confirm",
    summary: "Carry out a preview that finished within the last hour. Confirming twice gives the same job",
    input: {
      id,
      reason: reason.optional().describe("Why, for the audit trail. Settling needs one, here or on its preview."),
      includeDoubtful: z.boolean().default(false).describe('Also do what the preview marked "needs confirmation".'),
    },
    output: job,
  }),
  cancelJob: route({
    method: "POST",
    path: "/api/jobs/:id/cancel",
    summary: "Stop a job. What it has done stays done",
    input: { id, reason: reason.optional() },
    output: job,
  }),
};
