import type { FeedbackKind } from "../../projections/feedback.js";
import { amazonVerdict, classifyBounce, isAmazonSuppression } from "../bounces.js";
import { defineSource } from "../define.js";
import { at, iso, listAt, text, textAt } from "../fields.js";
import type { Provider, Report, TimedOptions } from "../provider.js";
import { addresses, forRecipients, mailboxes, operationTag, table } from "../reports.js";
import { hmacScheme } from "../schemes/hmac.js";
import { standardKey, standardLayout, SVIX_FIRST } from "../schemes/standard.js";
import type { Source } from "../source.js";

const kindOf = table<FeedbackKind>({
  "email.sent": "sent",
  "email.delivered": "delivered",
  "email.delivery_delayed": "delayed",
  "email.bounced": "bounced",
  "email.complained": "complained",
  "email.failed": "failed",
  "email.opened": "opened",
  "email.clicked": "clicked",
  "email.unsubscribed": "unsubscribed",
  "email.suppressed": "suppressed",
});

/** The field of `data` that names each family's resource, most specific family first. */
const RESOURCES = Object.entries({
  "email.": "email_id",
  "inbox.draft.": "draft_id",
  "inbox.thread.": "thread_id",
  "inbox.email.": "thread_id",
  "inbox.": "inbox_id",
  "contact.topics.": "email",
  "suppression.": "email",
});

/** Resend: feedback, inbound mail, inboxes, contacts and domains. */
export function resend<Payload = unknown>(options: TimedOptions<Payload> = {}): Source<Payload> {
  return defineSource(resendLike("resend", standardKey, options), options);
}

/** MailBlastr, whose events follow Resend's. */
export function mailblastr<Payload = unknown>(options: TimedOptions<Payload> = {}): Source<Payload> {
  return defineSource(resendLike("mailblastr", mailblastrKey, options), options);
}

/** Customers choose their own secret, so one that does not decode is used as text. */
function mailblastrKey(secret: string): Buffer {
  const decoded = Buffer.from(secret.startsWith("whsec_") ? secret.slice("whsec_".length) : "", "base64");
  return decoded.length > 0 ? decoded : Buffer.from(secret);
}

function resendLike(name: string, key: (secret: string) => Buffer, { tolerance }: TimedOptions): Provider {
  return {
    name,
    takes: ["tolerance"],
    scheme: hmacScheme({ ...standardLayout(SVIX_FIRST, tolerance), prefix: "v1,", encoding: "base64", key }),
    id: SVIX_FIRST.map((family) => ({ header: `${family}-id` })),
    type: "type",
    time: "created_at",
    resource: [resource, "data.id"],
    accounts: (event) => mailboxes([...listAt(event, "data", "received_for"), ...listAt(event, "data", "to")]),
    isFeedback: (type) => type.startsWith("email.") && type !== "email.received",
    reports: (event, type) => reports(at(event, "data"), type),
    sample,
  };
}

function resource(event: unknown): unknown {
  const field = RESOURCES.find(([family]) => textAt(event, "type")?.startsWith(family))?.[1];
  return field && at(event, "data", field);
}

function reports(data: unknown, type: string): Report[] {
  // Resend has no email event for this.
  if (type === "contact.updated" && at(data, "unsubscribed") === true) {
    return [{ kind: "unsubscribed", recipient: textAt(data, "email") }];
  }
  const kind = kindOf(type);
  if (!kind) return [];
  const report: Report = {
    ...(kind === "bounced" ? bounce(at(data, "bounce")) : { kind }),
    messageId: textAt(data, "email_id") ?? textAt(data, "id"),
    operationId: operationTag(at(data, "tags")),
  };
  return forRecipients(report, addresses(listAt(data, "to")));
}

function bounce(details: unknown): Report {
  const subtype = textAt(details, "subType");
  if (isAmazonSuppression(subtype)) return { kind: "suppressed" };
  const evidence = [...listAt(details, "diagnosticCode").map(text), textAt(details, "message")];
  return { kind: "bounced", bounce: classifyBounce(amazonVerdict(textAt(details, "type"), subtype), ...evidence) };
}

const sample: Source["sample"] = ({ type, time }) => {
  const [shop, customer] = ["orders@shop.example", "ada@example.com"];
  const [from, to] = type.endsWith(".received") ? [customer, shop] : [shop, customer];
  const field = RESOURCES.find(([family]) => type.startsWith(family))?.[1] ?? "id";
  const data = {
    [field]: field === "email" ? customer : "4ef9a417-02e9-4d39-ad75-9611e0fcc33c",
    created_at: iso(time),
    ...(type.includes("email.") && { from, to: [to], subject: "Order 1001" }),
    ...(type === "email.bounced" && { bounce: { type: "Permanent", subType: "General", message: "No such user" } }),
  };
  return { type, created_at: iso(time), data };
};
