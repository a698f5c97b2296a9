import { z } from "zod";
import { count, id, maybeText, pageOf, paging, reason, route, term, time } from "./route.js";

export const workList = z.enum(["parked", "dead-letters", "retrying", "failed", "unknown"]);
export type WorkList = z.infer<typeof workList>;

export const cause = term.describe("A group's cause: a reason with its ids and addresses left out.");

export const workItem = z.object({
  id: id.describe("Of the parked event, the dead letter or the operation."),
  tenant: z.string(),
  eventId: id.nullable().describe("Null for a dead letter that could not be read as an event."),
  rule: maybeText,
  label: z.string().describe("The event's type and resource, or the operation's key."),
  address: maybeText,
  reason: z.string(),
  tries: count.nullable(),
  since: time,
  nextTryAt: time.nullable(),
});
export type WorkItem = z.infer<typeof workItem>;

export const pause = z.object({
  kind: z.enum(["rule", "mailer"]),
  tenant: z.string().describe("Empty for every tenant."),
  name: z.string(),
  automatic: z.boolean().describe("The dispatcher's own, after a bad key or a spent quota."),
  reason: maybeText.describe("Null where the pause is for every tenant, and the token for one."),
  pausedAt: time,
  until: time.nullable(),
});
const pauses = z.object({ items: z.array(pause) });
const pausable = { kind: pause.shape.kind, name: term };

export const work = {
  work: route({
    method: "GET",
    path: "/api/work/:list",
    summary: "A work list: its groups by cause, and its items, newest first",
    input: { list: workList, rule: term.optional(), cause: cause.optional(), ...paging },
    output: pageOf(workItem).extend({ groups: z.array(z.object({ cause, rule: maybeText, count, oldestAt: time })) }),
  }),
  dismissDeadLetter: route({
    method: "POST",
    path: "/api/dead-letters/:id/dismiss",
    summary: "Close a dead letter without replaying it",
    input: { id, reason },
    output: z.object({ id }),
  }),
  pauses: route({
    method: "GET",
    path: "/api/pauses",
    summary: "List what is paused. A tenant's list includes the pauses for every tenant",
    input: {},
    output: pauses,
  }),
  pause: route({
    method: "POST",
    path: "/api/pauses",
    summary: "Hold back a rule's or a mailer's sends, within 2 s. Nothing is dropped",
    input: { ...pausable, reason },
    output: pauses,
  }),
  resume: route({
    method: "POST",
    path: "/api/pauses/resume",
    summary: "End a pause, also an automatic one. Without `tenant`, the pause that is for every tenant",
    input: { ...pausable, reason: reason.optional() },
    output: pauses,
  }),
};
