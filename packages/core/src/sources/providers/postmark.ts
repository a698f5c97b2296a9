import { stringifyJson } from "../../json.js";
import type { FeedbackKind } from "../../projections/feedback.js";
import { classifyBounce } from "../bounces.js";
import { defineSource } from "../define.js";
import { at, iso, listAt, textAt } from "../fields.js";
import type { Report, SourceOptions } from "../provider.js";
import { sha256 } from "../read.js";
import { mailboxes, table } from "../reports.js";
import { credentialScheme } from "../schemes/credentials.js";
import type { Source } from "../source.js";

/** The type given to inbound mail, which may have none. */
const INBOUND = "Inbound";
const ID = "x-pm-webhook-trace-id";

export interface PostmarkOptions<Payload = unknown> extends SourceOptions<Payload> {
  /** A custom header that carries the secret, in place of Basic credentials. */
  header?: string;
}

const kindOf = table<FeedbackKind>({
  Delivery: "delivered",
  SpamComplaint: "complained",
  Open: "opened",
  Click: "clicked",
});

/** Postmark files auto-replies and much else under Bounce. What is not listed says nothing of delivery. */
const bounceOf = table<Report>({
  HardBounce: { kind: "bounced", bounce: "address" },
  BadEmailAddress: { kind: "bounced", bounce: "address" },
  SoftBounce: { kind: "bounced", bounce: "soft" },
  DnsError: { kind: "bounced", bounce: "soft" },
  Blocked: { kind: "bounced", bounce: "policy" },
  DMARCPolicy: { kind: "bounced", bounce: "policy" },
  Transient: { kind: "delayed" },
  SpamComplaint: { kind: "complained" },
  SMTPApiError: { kind: "failed" },
  TemplateRenderingFailed: { kind: "failed" },
});

/** Postmark's webhooks and inbound mail. It signs nothing: the secret is the `user:password` in the webhook's URL. */
export function postmark<Payload = unknown>(options: PostmarkOptions<Payload> = {}): Source<Payload> {
  return defineSource(
    {
      name: "postmark",
      takes: ["header"],
      scheme: credentialScheme("Basic", options.header),
      id: [(event) => type(event) === INBOUND && at(event, "MessageID"), { header: ID }],
      type,
      time: ["DeliveredAt", "BouncedAt", "ReceivedAt", "ChangedAt"],
      resource: "MessageID",
      fingerprint: (event) => sha256(stringifyJson(event)),
      accounts: (mail) =>
        mailboxes([at(mail, "OriginalRecipient"), ...listAt(mail, "ToFull").map((to) => at(to, "Email"))]),
      isFeedback: (kind) => kind !== INBOUND,
      reports,
      headers: (draft) => ({ [ID]: draft.id }),
      sample,
    },
    options,
  );
}

function type(event: unknown): string | undefined {
  return textAt(event, "RecordType") ?? (textAt(event, "MessageID") && INBOUND);
}

function reports(event: unknown, type: string): Report[] {
  const report = reportOf(event, type);
  if (!report) return [];
  const recipient = textAt(event, "Recipient") ?? textAt(event, "Email");
  return [
    { ...report, recipient, messageId: textAt(event, "MessageID"), operationId: textAt(event, "Metadata", "op_id") },
  ];
}

function reportOf(event: unknown, type: string): Report | undefined {
  if (type === "SubscriptionChange") return subscriptionChange(event);
  const kind = kindOf(type);
  const report = type === "Bounce" ? bounceOf(textAt(event, "Type")) : kind && { kind };
  return report?.bounce ? { ...report, bounce: classifyBounce(report.bounce, textAt(event, "Details")) } : report;
}

function subscriptionChange(event: unknown): Report | undefined {
  if (at(event, "SuppressSending") !== true) return undefined;
  const chosen = at(event, "SuppressionReason") === "ManualSuppression" && at(event, "Origin") === "Recipient";
  return { kind: chosen ? "unsubscribed" : "suppressed" };
}

const sample: Source["sample"] = ({ id, type, time }) => {
  if (type === INBOUND) {
    return { MessageID: id, From: "ada@example.com", OriginalRecipient: "help@shop.example", Subject: "Order 1001" };
  }
  const details =
    type === "Bounce"
      ? { ID: 4323372036854775807n, Type: "HardBounce", Email: "ada@example.com", BouncedAt: iso(time) }
      : { Recipient: "ada@example.com", [type === "Delivery" ? "DeliveredAt" : "ReceivedAt"]: iso(time) };
  return { RecordType: type, MessageID: "883953f4-6105-42a2-a16a-77a8eac79483", Tag: id, ...details };
};
