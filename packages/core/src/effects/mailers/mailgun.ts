import { ConfigError } from "../../config/error.js";
import type { Feedback, FeedbackKind } from "../../projections/feedback.js";
import type { Untyped } from "../../rules/rule.js";
import { checkMailerOptions } from "../account.js";
import { asciiAddress } from "../address.js";
import type { Found, LookUp } from "../effect.js";
import { thawMail } from "../frozen.js";
import type { Mail } from "../mail.js";
import { formatMailbox } from "../mailbox.js";
import type { Mailer } from "../mailer.js";
import { allIds, Api, keylessMailer, type ApiOptions, type ApiRequest, type Asker, type Dialect } from "./api.js";
import { polled, SEARCH_MARGIN_MS } from "./status.js";

export interface MailgunOptions extends ApiOptions {
  /** The sending domain, such as `mg.shop.example`. */
  domain: string;
}

const MAILGUN: Dialect = {
  name: "Mailgun",
  baseUrl: "https://api.mailgun.net",
  authorize: (key) => ({ authorization: `Basic ${Buffer.from(`api:${key}`).toString("base64")}` }),
  accepted: (json) => allIds(json?.id),
  refusal: (json, answer) => ({ message: json.message ?? answer.body }),
  replies: [
    ["pause", { status: [400, 429], message: /\b(?:daily|monthly)\b.*\blimit|not allowed to send/i }],
    ["pause", { status: [400], message: /sandbox subdomains|free accounts are for test/i }],
  ],
};

export function mailgun(options: MailgunOptions): Mailer {
  checkMailerOptions("mailgun", options, ["apiKey", "baseUrl", "domain"]);
  if (!options.domain) throw new ConfigError("Mailgun needs its sending `domain`.");
  const api = new Api(MAILGUN, options);
  const root = `/v3/${encodeURIComponent(options.domain)}`;
  const events: Events = async (filter, asker) =>
    (await api.read(`${root}/events?${new URLSearchParams({ ...filter, limit: "300" })}`, asker)).items;
  return {
    ...keylessMailer("mailgun", api, options, async (mail) => ({ path: `${root}/messages`, ...(await toForm(mail)) })),
    lookUp: (request) => lookUp(events, request),
    status: (id, signal) => status(events, id, signal),
    probe: (signal) => api.probe(`${root}/events?limit=1`, signal),
  };
}

type Events = (filter: Record<string, string>, asker: Asker) => Promise<Untyped[]>;

async function toForm(mail: Mail): Promise<Pick<ApiRequest, "headers" | "body">> {
  const form = new FormData();
  const fields = {
    from: formatMailbox(mail.from),
    to: formatMailbox(mail.to),
    "h:Reply-To": mail.replyTo && formatMailbox(mail.replyTo),
    subject: mail.subject,
    text: mail.text,
    html: mail.html,
    "v:op_id": mail.operationId,
  };
  for (const [name, value] of Object.entries(fields)) if (value) form.append(name, value);
  for (const [name, value] of Object.entries(mail.headers)) form.append(`h:${name}`, value);
  for (const { base64, contentType, filename } of mail.attachments) {
    form.append("attachment", new Blob([Buffer.from(base64, "base64")], { type: contentType }), filename);
  }
  const encoded = new Response(form);
  return {
    headers: { "content-type": encoded.headers.get("content-type") ?? "" },
    body: Buffer.from(await encoded.arrayBuffer()),
  };
}

async function lookUp(events: Events, request: LookUp): Promise<Found[]> {
  const { operationId, to } = thawMail(request);
  const begin = String(Math.floor((request.since.getTime() - SEARCH_MARGIN_MS) / 1000));
  const items = await events({ begin, ascending: "yes", recipient: asciiAddress(to.address) }, request);
  const found = items.find((item) => item["user-variables"]?.op_id === operationId);
  // A send returns the id in angle brackets, and an event names it without them.
  const id = found?.message?.headers?.["message-id"];
  return found ? [{ operationId, providerId: id ? `<${id}>` : null }] : [];
}

const EVENTS = new Map<string, FeedbackKind>([
  ["delivered", "delivered"],
  ["failed temporary", "delayed"],
  ["failed permanent", "bounced"],
  ["rejected", "failed"],
  ["complained", "complained"],
]);

async function status(events: Events, messageId: string, signal: AbortSignal): Promise<Feedback[]> {
  const items = await events({ "message-id": messageId.replace(/^<|>$/g, "") }, { signal });
  return items.flatMap(({ event, severity, timestamp: time, recipient, "user-variables": variables }) => {
    const kind = EVENTS.get(event === "failed" ? `failed ${severity}` : event);
    return kind ? polled(kind, { messageId, time, recipient, operationId: variables?.op_id }) : [];
  });
}
