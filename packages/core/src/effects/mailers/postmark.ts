import type { Feedback, FeedbackKind } from "../../projections/feedback.js";
import type { Untyped } from "../../rules/rule.js";
import { checkMailerOptions } from "../account.js";
import type { Found, LookUp } from "../effect.js";
import { thawMail } from "../frozen.js";
import type { Mail } from "../mail.js";
import { formatMailbox } from "../mailbox.js";
import type { Mailer } from "../mailer.js";
import { allIds, Api, ApiError, keylessMailer, type ApiOptions, type Dialect } from "./api.js";
import { polled } from "./status.js";

export interface PostmarkOptions extends ApiOptions {
  /** The message stream. `outbound` by default. */
  stream?: string;
}

/** The codes are Postmark's own `ErrorCode`, and unrelated to HTTP's statuses. */
const POSTMARK: Dialect = {
  name: "Postmark",
  baseUrl: "https://api.postmarkapp.com",
  authorize: (key) => ({ "x-postmark-server-token": key }),
  accepted: (json) => (json?.ErrorCode ? undefined : allIds(json?.MessageID)),
  refusal: (json) => ({ code: json.ErrorCode, message: json.Message }),
  replies: [
    ["retry", { code: ["100"] }],
    ["pause", { code: ["10", "400", "401", "405", "409", "412", "413", "1235", "1236"] }],
    ["pause", { status: [415] }],
    ["suppress", { code: ["406"] }],
  ],
};

export function postmark(options: PostmarkOptions): Mailer {
  checkMailerOptions("postmark", options, ["apiKey", "baseUrl", "stream"]);
  const { stream = "outbound" } = options;
  const api = new Api(POSTMARK, options);
  return {
    ...keylessMailer("postmark", api, options, (mail) => ({ path: "/email", body: toBody(mail, stream) })),
    lookUp: (request) => lookUp(api, stream, request),
    status: (id, signal) => status(api, id, signal),
    probe: (signal) => api.probe("/server", signal),
  };
}

function toBody(mail: Mail, stream: string): string {
  return JSON.stringify({
    From: formatMailbox(mail.from),
    To: formatMailbox(mail.to),
    ReplyTo: mail.replyTo && formatMailbox(mail.replyTo),
    Subject: mail.subject,
    TextBody: mail.text,
    HtmlBody: mail.html,
    Headers: Object.entries(mail.headers).map(([Name, Value]) => ({ Name, Value })),
    Attachments: mail.attachments.map((one) => ({
      Name: one.filename,
      Content: one.base64,
      ContentType: one.contentType,
    })),
    Metadata: { op_id: mail.operationId },
    MessageStream: stream,
  });
}

async function lookUp(api: Api, stream: string, request: LookUp): Promise<Found[]> {
  const { operationId } = thawMail(request);
  const query = new URLSearchParams({ count: "10", offset: "0", messagestream: stream, metadata_op_id: operationId });
  const { Messages } = await api.read(`/messages/outbound?${query}`, request);
  const found = Messages.find((message: Untyped) => message.Metadata?.op_id === operationId);
  return found ? [{ operationId, providerId: found.MessageID }] : [];
}

const EVENTS = new Map<string, FeedbackKind>([
  ["Delivered", "delivered"],
  ["Transient", "delayed"],
  ["Bounced", "bounced"],
]);
const NOT_FOUND = "701";

async function status(api: Api, messageId: string, signal: AbortSignal): Promise<Feedback[]> {
  const message = await api
    .find(`/messages/outbound/${encodeURIComponent(messageId)}/details`, { signal })
    .catch((error) => {
      if (!(error instanceof ApiError && error.refusal.code === NOT_FOUND)) throw error;
    });
  return (message?.MessageEvents ?? []).flatMap(({ Type, ReceivedAt: time, Recipient: recipient }: Untyped) => {
    const kind = EVENTS.get(Type);
    return kind ? polled(kind, { messageId, time, recipient, operationId: message.Metadata?.op_id }) : [];
  });
}
