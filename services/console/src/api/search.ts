import { z } from "zod";
import { count, id, maybeText, pageOf, paging, route, term, time } from "./route.js";

export const state = z.enum(["pending", "sending", "retrying", "accepted", "failed", "unknown", "skipped", "canceled"]);
export const decisionOutcome = z.enum(["admitted", "duplicate", "skipped"]);

export const operation = z.object({
  id,
  tenant: z.string(),
  rule: z.string(),
  key: z.string(),
  step: z.string(),
  recipient: z.string(),
  copy: count,
  kind: z.enum(["email", "http"]),
  state,
  reason: maybeText,
  address: maybeText,
  recordId: maybeText,
  mailer: maybeText,
  template: maybeText,
  templateVersion: maybeText,
  providerId: maybeText,
  eventId: id.nullable().describe("Null for a key that was imported as already sent."),
  attempts: count,
  paused: z
    .boolean()
    .describe("Its rule or mailer is paused, so it waits. If it is unknown, it may have gone out all the same."),
  createdAt: time,
  updatedAt: time,
  nextTryAt: time.nullable(),
  acceptedAt: time.nullable(),
});
export type Operation = z.infer<typeof operation>;

export const event = z.object({
  id,
  tenant: z.string(),
  source: z.string(),
  providerId: z.string(),
  type: z.string(),
  resource: z.string(),
  occurredAt: time,
  receivedAt: time,
  late: z.boolean(),
  isFeedback: z.boolean(),
  origin: z.string(),
  deliveryId: z.string(),
  secret: maybeText.describe("The name of the secret that verified it."),
  hasPayload: z.boolean(),
  duplicates: count,
  trouble: z.enum(["parked", "dead letter"]).nullable(),
  decisions: z
    .array(z.object({ rule: maybeText, outcome: decisionOutcome, reason: z.string() }))
    .describe("Each rule's latest."),
});
export type Event = z.infer<typeof event>;

export const q = term.describe(
  "An address, record id, resource, business key, provider's event or message id, or the id of an event or operation.",
);
const filter = { q: q.optional(), rule: term.optional(), since: time.optional(), until: time.optional() };
export const operationFilter = { ...filter, state: state.optional(), templateVersion: term.optional() };
export const eventFilter = {
  ...filter,
  source: term.optional(),
  type: term.optional(),
  secret: term.optional(),
  outcome: decisionOutcome.optional(),
};

export const search = {
  search: route({
    method: "GET",
    path: "/api/search",
    summary: "The first operations and events that match. A filter for only one of them leaves the other list empty",
    input: { ...operationFilter, ...eventFilter, limit: paging.limit },
    output: z.object({ operations: pageOf(operation), events: pageOf(event) }),
  }),
  operations: route({
    method: "GET",
    path: "/api/operations",
    summary: "List operations, newest first",
    input: { ...operationFilter, ...paging },
    output: pageOf(operation),
  }),
  events: route({
    method: "GET",
    path: "/api/events",
    summary: "List events, newest first",
    input: { ...eventFilter, ...paging },
    output: pageOf(event),
  }),
};
