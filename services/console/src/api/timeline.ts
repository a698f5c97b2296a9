import { z } from "zod";
import { count, id, maybeText, reason, route, time } from "./route.js";
import { decisionOutcome, event, operation, q } from "./search.js";

const ofEvent = { at: time, eventId: id };
const ofOperation = { at: time, operationId: id };

export const entry = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("delivery"),
    ...ofEvent,
    deliveryId: z.string(),
    duplicate: z.boolean(),
    secret: maybeText,
    origin: z.string(),
  }),
  z.object({ kind: z.literal("parked"), ...ofEvent, reason: z.string(), tries: count, retryAt: time.nullable() }),
  z.object({
    kind: z.literal("deadLetter"),
    ...ofEvent,
    id,
    rule: z.string(),
    cause: z.string(),
    resolvedAt: time.nullable(),
  }),
  z.object({
    kind: z.literal("decision"),
    ...ofEvent,
    rule: maybeText,
    outcome: decisionOutcome,
    reason: z.string(),
    mode: z.enum(["live", "shadow", "replay"]),
    key: maybeText,
    operationIds: z.array(id),
  }),
  z.object({
    kind: z.literal("attempt"),
    ...ofOperation,
    id,
    finishedAt: time.nullable(),
    provider: z.string(),
    idempotencyKey: z.string(),
    repeat: z.boolean().describe("It sent an earlier attempt's bytes again, under the same key."),
    batchSize: count,
    outcome: z.enum(["accepted", "retry", "fail", "pause", "unknown"]).nullable(),
    reason: maybeText,
    answer: maybeText.describe("What the provider answered. Always null for a viewer."),
    hasContent: z.boolean(),
  }),
  z.object({ kind: z.literal("state"), ...ofOperation, state: operation.shape.state, reason: maybeText }),
  z.object({
    kind: z.literal("feedback"),
    ...ofOperation,
    eventId: id.nullable(),
    feedback: z.string().describe("Such as delivered, bounced or opened."),
    detail: maybeText,
    origin: maybeText,
  }),
  z.object({
    kind: z.literal("action"),
    at: time,
    subjectId: id.describe("The event or operation."),
    actor: z.string(),
    action: z.string(),
    reason: maybeText,
  }),
]);
export type Entry = z.infer<typeof entry>;

const mailbox = z.object({ address: z.string(), name: z.string().optional() });
const mail = z.object({
  from: mailbox,
  to: mailbox,
  replyTo: mailbox.optional(),
  subject: z.string(),
  text: z.string().optional(),
  html: z.string().optional().describe("Show it only as text, or in a sandbox."),
  headers: z.record(z.string(), z.string()),
  attachments: z.array(z.object({ filename: z.string(), contentType: z.string(), bytes: count })),
});
const call = z.object({ method: z.string(), url: z.string(), body: z.string().optional() });

export const timeline = {
  timeline: route({
    method: "GET",
    path: "/api/timeline",
    summary: "All that happened about one address, order, event or message, oldest first",
    input: { q },
    output: z.object({
      events: z.array(event),
      operations: z.array(operation),
      entries: z.array(entry),
      suppressions: z.array(
        z.object({ tenant: z.string(), address: maybeText, category: z.string(), cause: z.string(), since: time }),
      ),
      truncated: z.boolean().describe("Only the newest events and operations are here."),
    }),
  }),
  showPayload: route({
    method: "POST",
    path: "/api/events/:id/payload",
    summary: "Look at an event's payload, or at the bytes of a dead letter. 410 once purged or erased",
    input: { id, reason },
    output: z.object({ text: z.string() }),
  }),
  showMessage: route({
    method: "POST",
    path: "/api/operations/:id/message",
    summary: "Look at the mail or call as it was sent, by default in the latest attempt. 410 once purged or erased",
    input: { id, attemptId: id.optional(), reason },
    output: z.object({ mail: mail.nullable(), call: call.nullable() }),
  }),
};
