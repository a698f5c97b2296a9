import { ConfigError } from "../../config/error.js";
import type { Feedback, FeedbackKind } from "../../projections/feedback.js";
import type { Untyped } from "../../rules/rule.js";
import { operationTag } from "../../sources/reports.js";
import { checkMailerOptions, limitsOf } from "../account.js";
import { normalizeAddress } from "../address.js";
import type { Found, LookUp } from "../effect.js";
import { showRequest } from "../frozen.js";
import type { Mailer } from "../mailer.js";
import { allIds, Api, bearer, type ApiOptions, type Dialect } from "./api.js";
import { RESEND_FORMAT, toResendMail } from "./resend-format.js";
import { polled, readTime, SEARCH_MARGIN_MS } from "./status.js";

export interface ResendOptions extends ApiOptions {
  /** The most mails in one request, from 1 to 100. 100 by default. */
  batchSize?: number;
}

export const RESEND: Dialect = {
  name: "Resend",
  baseUrl: "https://api.resend.com",
  authorize: bearer,
  accepted: (json) =>
    Array.isArray(json?.data) ? allIds(...json.data.map((one: Untyped) => one?.id)) : allIds(json?.id),
  refusal: (json) => ({ code: json.name, message: json.message }),
  rateWindowMs: 1000,
  replies: [
    ["pause", { code: ["daily_quota_exceeded", "monthly_quota_exceeded"] }],
    ["retry", { code: ["resource_locked"] }],
    // The first call under this key is still running, or carried other bytes. Either way it may have been accepted.
    ["unknown", { code: ["concurrent_idempotent_requests", "invalid_idempotent_request"] }],
    ["pause", { code: ["invalid_access", "invalid_region", "security_error"] }],
    ["pause", { status: [400], message: /API key is invalid/i }],
  ],
};

const MOST_IN_BATCH = 100;
/** Resend keeps a key for 24 hours. */
const KEY_WINDOW_MS = 23 * 3_600_000;
/** Keeps a full batch to a few megabytes. */
const LONGEST_BATCHED = 100_000;
const MOST_PAGES = 30;

export function resend(options: ResendOptions): Mailer {
  checkMailerOptions("resend", options, ["apiKey", "baseUrl", "batchSize"]);
  const { batchSize = MOST_IN_BATCH } = options;
  if (!Number.isInteger(batchSize) || batchSize < 1 || batchSize > MOST_IN_BATCH) {
    throw new ConfigError(`Resend's batchSize must be a whole number from 1 to ${MOST_IN_BATCH}.`);
  }
  const api = new Api(RESEND, options);
  return {
    provider: "resend",
    ...limitsOf(options, { concurrency: 256, timeout: "15s" }),
    keyWindowMs: KEY_WINDOW_MS,
    batchSize,
    account: () => api.account(),
    batchable: ({ attachments, text = "", html = "" }) =>
      attachments.length === 0 && text.length + html.length <= LONGEST_BATCHED,
    freeze(mails) {
      const items = mails.map(toResendMail);
      return { format: RESEND_FORMAT, body: JSON.stringify(items.length === 1 ? items[0] : items) };
    },
    send({ body, idempotencyKey, operationIds, signal }) {
      const batch = body.startsWith("[");
      const headers: Record<string, string> = { "idempotency-key": idempotencyKey };
      if (batch) headers["x-batch-validation"] = "strict";
      const path = batch ? "/emails/batch" : "/emails";
      return api.send({ method: "POST", path, headers, body, signal }, operationIds.length);
    },
    lookUp: (request) => lookUp(api, request),
    status: (id, signal) => status(api, id, signal),
    probe: (signal) => probe(api, signal),
  };
}

/** The list has no filter and omits tags, so each mail to one of these recipients is fetched to read its tag. */
async function lookUp(api: Api, request: LookUp): Promise<Found[]> {
  const { operationIds } = request;
  const mails = showRequest(request).filter((mail) => mail !== null && "to" in mail);
  const sought = mails.filter((mail) => operationIds.includes(mail.operationId));
  const recipients = new Set(sought.map((mail) => normalizeAddress(mail.to.address)));
  const found: Found[] = [];

  try {
    for await (const listed of listSince(api, request)) {
      if (![listed.to].flat().some((to) => recipients.has(normalizeAddress(String(to))))) continue;
      const mail = await api.find(`/emails/${encodeURIComponent(listed.id)}`, request);
      const operationId = operationTag(mail?.tags);
      if (operationId && operationIds.includes(operationId)) found.push({ operationId, providerId: listed.id });
      if (found.length === operationIds.length) break;
    }
  } catch (error) {
    // At a few requests a second, a whole batch takes longer than one look-up may. The next goes on with the rest.
    if (found.length === 0) throw error;
  }
  return found;
}

async function* listSince(api: Api, request: LookUp): AsyncGenerator<Untyped> {
  let after = "";
  for (let page = 0; page < MOST_PAGES; page++) {
    const { data, has_more } = await api.read(`/emails?limit=100${after}`, request);
    for (const listed of data) {
      if (readTime(listed.created_at) < request.since.getTime() - SEARCH_MARGIN_MS) return;
      yield listed;
    }
    if (!has_more || data.length === 0) return;
    after = `&after=${encodeURIComponent(data.at(-1).id)}`;
  }
}

const LAST_EVENTS = new Map<string, FeedbackKind[]>([
  ["sent", ["sent"]],
  ["delivered", ["delivered"]],
  ["delivery_delayed", ["delayed"]],
  ["bounced", ["bounced"]],
  ["failed", ["failed"]],
  ["canceled", ["failed"]],
  ["suppressed", ["suppressed"]],
  ["complained", ["delivered", "complained"]],
  // Only the last event is told. It proves delivery, and counting it as well would count its webhook twice.
  ["opened", ["delivered"]],
  ["clicked", ["delivered"]],
]);

export async function status(api: Api, id: string, signal: AbortSignal): Promise<Feedback[]> {
  const mail = await api.find(`/emails/${encodeURIComponent(id)}`, { signal });
  return (LAST_EVENTS.get(mail?.last_event ?? mail?.status) ?? []).map((kind) =>
    polled(kind, {
      messageId: id,
      time: mail.created_at,
      recipient: [mail.to].flat()[0],
      operationId: operationTag(mail.tags),
    }),
  );
}

export function probe(api: Api, signal: AbortSignal): Promise<void> {
  return api.probe("/emails?limit=1", signal, ({ code }) => code === "restricted_api_key");
}
