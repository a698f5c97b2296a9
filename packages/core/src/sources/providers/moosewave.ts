import type { FeedbackKind } from "../../projections/feedback.js";
import { classifyBounce } from "../bounces.js";
import { defineSource } from "../define.js";
import { at, iso, textAt } from "../fields.js";
import type { Report, TimedOptions } from "../provider.js";
import { operationTag, table } from "../reports.js";
import { hmacScheme } from "../schemes/hmac.js";
import type { Source } from "../source.js";

const kindOf = table<FeedbackKind>({
  "email.delivered": "delivered",
  "email.bounced": "bounced",
  "email.complained": "complained",
  "subscriber.unsubscribed": "unsubscribed",
});

/** Moosewave, from either of its senders: the dashboard's webhooks or the API's. */
export function moosewave<Payload = unknown>(options: TimedOptions<Payload> = {}): Source<Payload> {
  return defineSource(
    {
      name: "moosewave",
      takes: ["tolerance"],
      scheme: hmacScheme({
        header: ["moosewave-signature", "x-postwave-signature", "postwave-signature"],
        prefix: "v1=",
        timestamp: { prefix: "t=" },
        signed: "{timestamp}.{body}",
        tolerance: options.tolerance,
      }),
      id: ["event.id", "idempotency_key"],
      type: ["event.type", "event_type", { header: "x-postwave-event" }],
      // Not `delivered_at`, which is the time of the attempt.
      time: ["event.occurred_at", "body.occurred_at"],
      resource: ["email_id", "subscriber_id", "id"].map((name) => (payload) => at(dataOf(payload), name)),
      accounts: (payload) => [at(payload, "tenant_id")],
      isFeedback: (type) => kindOf(type) !== undefined || type.startsWith("email.") || type === "bounce.received",
      reports: (payload, type) => reports(dataOf(payload), type),
      sample: ({ id, type, time }) => ({
        event: { id, type, occurred_at: iso(time), data: { email_id: "em_sample", recipient: "ada@example.com" } },
        webhook: { id: "wh_sample" },
        delivery: { id: "dl_sample", attempt: 1 },
      }),
    },
    options,
  );
}

function dataOf(payload: unknown): unknown {
  return at(payload, "event", "data") ?? at(payload, "body");
}

function reports(data: unknown, type: string): Report[] {
  const kind = kindOf(type);
  if (!kind) return [];
  return [
    {
      kind,
      messageId: textAt(data, "email_id"),
      operationId: operationTag(at(data, "tags")),
      recipient: textAt(data, "recipient") ?? textAt(data, "email"),
      // It gives the server's words, and no verdict of its own.
      bounce: kind === "bounced" ? classifyBounce("undetermined", textAt(data, "reason")) : null,
    },
  ];
}
