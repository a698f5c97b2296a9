import type { BounceClass, FeedbackKind } from "../../projections/feedback.js";
import { classifyBounce } from "../bounces.js";
import { defineSource } from "../define.js";
import { at, seconds, textAt } from "../fields.js";
import type { Report, TimedOptions } from "../provider.js";
import { table } from "../reports.js";
import { headerScheme } from "../schemes/hmac.js";
import { keyPairAlgorithm, PEM_KEYS } from "../schemes/keys.js";
import type { Source } from "../source.js";

const kindOf = table<FeedbackKind>({
  processed: "sent",
  delivered: "delivered",
  deferred: "delayed",
  bounce: "bounced",
  spamreport: "complained",
  dropped: "failed",
  open: "opened",
  click: "clicked",
  unsubscribe: "unsubscribed",
  group_unsubscribe: "unsubscribed",
});

const verdictOf = table<BounceClass>({
  Content: "policy",
  Reputation: "policy",
  "Frequency or Volume Too High": "soft",
  "Mailbox Unavailable": "undetermined",
  Technical: "undetermined",
});

/** SendGrid's signed Event Webhook. The secret is its verification key. */
export function sendgrid<Payload = unknown>(options: TimedOptions<Payload> = {}): Source<Payload> {
  return defineSource(
    {
      name: "sendgrid",
      takes: ["tolerance"],
      scheme: headerScheme(
        {
          header: "x-twilio-email-event-webhook-signature",
          timestamp: { header: "x-twilio-email-event-webhook-timestamp" },
          signed: "{timestamp}{body}",
          // It retries for a day, perhaps under the first signature.
          tolerance: options.tolerance ?? "25h",
        },
        keyPairAlgorithm({ digest: "sha256", encoding: "base64", ...PEM_KEYS }),
      ),
      split: (body) => [body].flat(),
      id: "sg_event_id",
      type: "event",
      time: "timestamp",
      resource: messageId,
      isFeedback: () => true,
      reports,
      sample: ({ id, type, time }) => [
        {
          email: "ada@example.com",
          timestamp: seconds(time),
          event: type,
          sg_event_id: id,
          sg_message_id: "W86EgYT6SQKk0lRflfLRsA.filter0001.16648.5515E0B88.0",
          ...(type === "bounce" && { type: "bounce", status: "5.1.1", reason: "550 5.1.1 No such user" }),
        },
      ],
    },
    options,
  );
}

function messageId(event: unknown): string | undefined {
  return textAt(event, "sg_message_id")?.split(".", 1)[0];
}

function reports(event: unknown, type: string): Report[] {
  const kind = kindOf(type);
  if (!kind) return [];
  const about = { messageId: messageId(event), operationId: textAt(event, "op_id"), recipient: textAt(event, "email") };
  const reason = textAt(event, "reason");
  if (type === "dropped" && /^(Bounced|Unsubscribed|Spam Reporting) Address/i.test(reason ?? "")) {
    return [{ kind: "suppressed", ...about }];
  }
  if (kind !== "bounced") return [{ kind, ...about }];
  const verdict = at(event, "type") === "blocked" ? "soft" : verdictOf(textAt(event, "bounce_classification"));
  return [{ kind, ...about, bounce: classifyBounce(verdict ?? "address", textAt(event, "status"), reason) }];
}
