import { z } from "zod";
import { job } from "./jobs.js";
import { count, id, maybeText, pageOf, paging, reason, route, term, time } from "./route.js";

const category = z
  .string()
  .max(1100)
  .describe('Empty for all mail, "*" for every optional category, else one category.');
const why = { reason: reason.optional() };

export const suppression = z.object({
  tenant: z.string(),
  address: maybeText.describe("Null once the person is erased. The suppression still holds."),
  category,
  cause: z.string().describe('Such as "bounced", "complained", "unsubscribed", "added" or "imported".'),
  since: time,
});
export type Suppression = z.infer<typeof suppression>;

const standing = z.object({
  changed: z.boolean(),
  suppressions: z.array(suppression).describe("What holds for the address now."),
});

export const feedback = {
  suppressions: route({
    method: "GET",
    path: "/api/suppressions",
    summary: "List the suppressions that hold, newest first",
    input: { address: term.optional().describe("A whole address, however it is spelled."), ...paging },
    output: pageOf(suppression),
  }),
  addSuppression: route({
    method: "POST",
    path: "/api/suppressions",
    summary: "Stop mail to an address",
    input: { address: term, category: category.default(""), ...why },
    output: standing,
  }),
  removeSuppression: route({
    method: "POST",
    path: "/api/suppressions/remove",
    summary: "Lift one suppression. Feedback from before now cannot bring it back",
    input: { address: term, category: category.default(""), ...why },
    output: standing,
  }),
  importSuppressions: route({
    method: "POST",
    path: "/api/suppressions/import",
    summary: "Suppress the addresses in a CSV file, as providers and spreadsheets export it",
    input: {
      csv: z.string(),
      column: term.optional().describe("The heading or number of the address column, if several hold addresses."),
      category: category
        .optional()
        .describe("For every row. By default all mail, or optional mail for an unsubscribe."),
      preview: z.boolean().default(false).describe("Only count."),
      ...why,
    },
    output: z.object({
      categories: z.array(
        z.object({
          category,
          added: count,
          known: count.describe("Suppressed already."),
          restored: count.describe("Suppressed again, though an operator had removed them."),
        }),
      ),
      subscribed: count.describe("Rows left out because they say that the person is subscribed."),
      unreadable: count,
      faults: z.array(z.object({ row: count, cause: z.string() })).describe("The first 20 unreadable rows."),
    }),
  }),
  exportSuppressions: route({
    method: "POST",
    path: "/api/suppressions/export",
    summary: "A page of one tenant's suppressions as CSV. The pages joined are the file",
    input: {
      after: z
        .string()
        .regex(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\//, "must be the `next` of an earlier page")
        .optional(),
      ...why,
    },
    output: z.object({ csv: z.string(), next: maybeText }),
  }),
  unmatchedFeedback: route({
    method: "GET",
    path: "/api/feedback/unmatched",
    summary: "List feedback about mail that Oncepost did not send, newest first",
    input: paging,
    output: pageOf(
      z.object({
        eventId: id,
        tenant: z.string().describe("Empty for a shared source, whose unmatched feedback no tenant sees."),
        source: z.string(),
        type: z.string(),
        kind: z.string(),
        bounce: maybeText,
        messageId: maybeText,
        receivedAt: time,
      }),
    ),
  }),
  backfill: route({
    method: "POST",
    path: "/api/backfills",
    summary: "Preview recovering the events that a provider lists and that never came. Confirm the job to recover them",
    input: {
      source: term,
      since: time.optional().describe("By default three days ago, and not before the source's rules start."),
      until: time.optional(),
      ...why,
    },
    output: job,
  }),
  rebuildProjections: route({
    method: "POST",
    path: "/api/projections/rebuild",
    summary: "Fold all stored feedback afresh, while traffic flows. It sends no mail",
    everyTenant: true,
    input: why,
    output: job,
  }),
  republish: route({
    method: "POST",
    path: "/api/projections/republish",
    summary: "Publish the state of every message to the analysts' topic again",
    everyTenant: true,
    input: { decisions: z.boolean().default(false).describe("Every stored decision too."), ...why },
    output: job,
  }),
};
