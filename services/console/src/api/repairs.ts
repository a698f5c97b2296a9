import { z } from "zod";
import { job } from "./jobs.js";
import { count, id, reason, route, term } from "./route.js";
import { eventFilter, operation, operationFilter } from "./search.js";
import { cause } from "./work.js";

const ids = z.array(id).min(1).max(1000).optional();

export const change = z.enum(["retry", "cancel", "settle-sent", "settle-not-sent"]);

export const repairs = {
  replay: route({
    method: "POST",
    path: "/api/replays",
    summary: "Preview deciding stored events again. Confirm the job to carry it out",
    input: {
      ...eventFilter,
      rule: term.optional().describe("Ask only this rule, which may be newer than the events."),
      decided: z.boolean().optional().describe("Only events that `rule` has decided before, as search lists them."),
      ids: ids.describe("Events, by their ids here."),
      deadLetters: z.boolean().optional().describe("Only open dead letters, and only the rules that failed on them."),
      letterIds: ids.describe("With `deadLetters`: only these, and not the same events' other dead letters."),
      cause: cause.optional(),
      beforeStart: z.boolean().optional().describe("Also reach events from before a rule's start."),
      reason: reason.optional(),
    },
    output: job,
  }),
  changeMany: route({
    method: "POST",
    path: "/api/changes",
    summary: "Preview retrying, canceling or settling every operation that matches. Confirm the job to carry it out",
    input: { change, ...operationFilter, ids, cause: cause.optional(), reason: reason.optional() },
    output: job,
  }),
  retry: route({
    method: "POST",
    path: "/api/operations/:id/retry",
    summary: "Queue a failed or canceled operation again",
    input: { id, reason: reason.optional() },
    output: operation,
  }),
  cancel: route({
    method: "POST",
    path: "/api/operations/:id/cancel",
    summary: "Cancel a pending, retrying or failed operation, and the steps that follow it",
    input: { id, reason: reason.optional() },
    output: operation,
  }),
  settle: route({
    method: "POST",
    path: "/api/operations/:id/settle",
    summary: "Say whether an unknown operation went out. One that did not is then failed, and can be retried",
    input: { id, sent: z.boolean(), providerId: term.max(500).optional(), reason },
    output: operation,
  }),
  sendCopy: route({
    method: "POST",
    path: "/api/operations/:id/copy",
    summary: "Deliberately send an accepted email again, rendered afresh. An operation has at most one next copy",
    input: { id, reason },
    output: operation,
  }),
  importKeys: route({
    method: "POST",
    path: "/api/keys",
    summary: "Mark facts as already sent by another system, for every step and recipient",
    input: {
      rule: term,
      keys: z
        .array(z.array(z.string().min(1).max(1024)).min(1))
        .max(10_000)
        .describe("Each key as its parts, as the rule's `key` gives them."),
      preview: z.boolean().default(false),
      reason: reason.optional(),
    },
    output: z.object({
      imported: count,
      known: count.describe("Imported before."),
      seen: count.describe("Keys that the rule has decided, in shadow mode too: a sign that they are spelled right."),
      canceled: count.describe("Unsent operations of these facts."),
    }),
  }),
  erase: route({
    method: "POST",
    path: "/api/erasures",
    summary: "Remove a person and cancel their unsent mail. Deduplication and suppression keep working",
    input: { address: term, reason: reason.optional() },
    output: job,
  }),
};
