import { milliseconds } from "../../duration.js";
import { parseJson, stringifyJson } from "../../json.js";
import type { BounceClass, FeedbackKind } from "../../projections/feedback.js";
import { contentType, peek } from "../body.js";
import { classifyBounce } from "../bounces.js";
import { defineSource } from "../define.js";
import { at, header, iso, listAt, seconds, textAt, timeOf } from "../fields.js";
import type { Report, TimedOptions } from "../provider.js";
import { sha256 } from "../read.js";
import { mailboxes, table } from "../reports.js";
import { checkAge, MISMATCH, missing } from "../schemes/checks.js";
import { hmacAlgorithm } from "../schemes/hmac.js";
import type { Delivery, Scheme, Source } from "../source.js";

/** The type given to mail that a route forwards, which has none. */
const INBOUND = "inbound";
const HMAC = hmacAlgorithm({});

const kindOf = table<FeedbackKind>({
  accepted: "sent",
  delivered: "delivered",
  complained: "complained",
  rejected: "failed",
  opened: "opened",
  clicked: "clicked",
  unsubscribed: "unsubscribed",
});

const verdictOf = table<BounceClass>({ old: "soft", espblock: "policy", blacklisted: "policy", greylisted: "soft" });

/** Mailgun's webhooks and inbound routes. The secret is the webhook signing key. */
export function mailgun<Payload = unknown>(options: TimedOptions<Payload> = {}): Source<Payload> {
  return defineSource(
    {
      name: "mailgun",
      takes: ["tolerance"],
      // It retries for 8 hours, perhaps under the first signature.
      scheme: scheme(milliseconds(options.tolerance ?? "9h")),
      prepare: fromMultipart,
      split: (body) => [at(body, "event-data") ?? body],
      id: [eventId, inboundId],
      type: ["event", (mail) => at(mail, "recipient") && INBOUND],
      time: "timestamp",
      resource: [messageId, "Message-Id"],
      // The signature covers nothing of the event, so its token is bound to the first event that came with it.
      fingerprint: (_, delivery) => signedText(proofIn(peek(delivery))),
      accounts: (mail) => mailboxes(listAt(textAt(mail, "recipient")?.split(","))),
      isFeedback: (type) => type !== INBOUND && type !== "stored",
      reports,
      sample,
    },
    options,
  );
}

function scheme(toleranceMs: number): Scheme {
  return {
    verify(delivery, secret) {
      const proof = proofIn(peek(delivery));
      const signatures = ["signature", "parent-signature"].flatMap((name) => textAt(proof, name) ?? []);
      if (signatures.length === 0 || !textAt(proof, "token")) return missing("signature in the body");
      if (!HMAC.matches([signedText(proof)], signatures, secret)) return MISMATCH;
      return checkAge(textAt(proof, "timestamp") ?? "", delivery, toleranceMs);
    },
    sign(draft, secret) {
      const given = parseJson(draft.body.toString());
      const proof = { timestamp: String(seconds(draft.time)), token: sha256(draft.id).slice(0, 50) };
      const signature = { ...proof, signature: HMAC.sign([signedText(proof)], secret) };
      const body = { signature, "event-data": at(given, "event-data") ?? given };
      return { ...draft, body: Buffer.from(stringifyJson(body)) };
    },
  };
}

/** Webhooks nest the three fields under `signature`. Routes have them at the top. */
function proofIn(body: unknown): unknown {
  return textAt(body, "signature") ? body : at(body, "signature");
}

function signedText(proof: unknown): string {
  return `${textAt(proof, "timestamp") ?? ""}${textAt(proof, "token") ?? ""}`;
}

/** A route posts mail with attachments as multipart. Their content stays in the original bytes. */
async function fromMultipart(delivery: Delivery): Promise<Delivery> {
  if (!contentType(delivery).startsWith("multipart/form-data")) return delivery;
  const headers = { "content-type": header(delivery, "content-type")! };
  const form = await new Response(delivery.body, { headers }).formData().catch(() => []);
  const fields = [...form].map(([name, value]) => [
    name,
    typeof value === "string" ? value : { filename: value.name, contentType: value.type, size: value.size },
  ]);
  return { ...delivery, body: Buffer.from(JSON.stringify(Object.fromEntries(fields))) };
}

/** Mailgun promises that an id is unique only within its day. */
function eventId(event: unknown): string | undefined {
  const [id, time] = [textAt(event, "id"), timeOf(textAt(event, "timestamp"))];
  return id && time ? `${iso(time).slice(0, 10)}/${id}` : id;
}

/** A stranger chooses the Message-Id, so it is joined with who wrote, to whom and what. */
function inboundId(mail: unknown): string | undefined {
  const parts = ["Message-Id", "sender", "recipient", "subject", "body-plain"].map((name) => textAt(mail, name));
  return parts[0] && sha256(JSON.stringify(parts));
}

/** The send call gives it in angle brackets, and events give it bare. */
function messageId(event: unknown): string | undefined {
  return textAt(event, "message", "headers", "message-id")?.replace(/^<?(.*?)>?$/s, "<$1>");
}

function reports(event: unknown, type: string): Report[] {
  const kind = kindOf(type);
  const report = type === "failed" ? failure(event) : kind && { kind };
  if (!report) return [];
  const operationId = textAt(event, "user-variables", "op_id");
  return [{ ...report, operationId, messageId: messageId(event), recipient: textAt(event, "recipient") }];
}

function failure(event: unknown): Report {
  const reason = textAt(event, "reason");
  if (reason?.startsWith("suppress-")) return { kind: "suppressed" };
  if (at(event, "severity") === "temporary") return { kind: "delayed" };
  const status = at(event, "delivery-status");
  const evidence = ["enhanced-code", "message", "description"].map((name) => textAt(status, name));
  const hard = at(status, "bounce-type") !== "soft" && (reason === "bounce" || reason === "hardfail");
  const verdict = verdictOf(reason) ?? (hard ? "address" : "undetermined");
  return { kind: "bounced", bounce: classifyBounce(verdict, ...evidence) };
}

const sample: Source["sample"] = ({ id, type, time }) => ({
  id,
  event: type,
  timestamp: time / 1000,
  recipient: "ada@example.com",
  message: { headers: { "message-id": "20270101000000.1.SAMPLE@shop.example" } },
  ...(type === "failed" && { severity: "permanent", reason: "bounce", "delivery-status": { message: "No such user" } }),
});
