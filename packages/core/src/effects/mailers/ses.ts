import aws4 from "aws4";
import { ConfigError } from "../../config/error.js";
import type { Secret } from "../../config/secrets.js";
import type { Feedback, FeedbackKind } from "../../projections/feedback.js";
import type { Untyped } from "../../rules/rule.js";
import { checkMailerOptions, credential, type AccountOptions } from "../account.js";
import { header } from "../call.js";
import type { Mail } from "../mail.js";
import { encodeWords, formatMailbox } from "../mailbox.js";
import type { Mailer } from "../mailer.js";
import { allIds, Api, keylessMailer, type Dialect } from "./api.js";
import { polled } from "./status.js";

export interface SesOptions extends AccountOptions {
  region: string;
  accessKeyId: string | Secret;
  secretAccessKey: string | Secret;
  sessionToken?: string | Secret;
  /** SES publishes feedback, with the operation's id, only through a configuration set. */
  configurationSet?: string;
  baseUrl?: string;
}

const REPLIES: Dialect["replies"] = [
  // The daily quota and the send rate come as the same errors, and differ only in their words.
  ["pause", { code: ["TooManyRequestsException", "ThrottlingException", "Throttling"], message: /quota/i }],
  ["limited", { code: ["TooManyRequestsException", "ThrottlingException", "Throttling"] }],
  ["pause", { code: ["AccountSuspendedException", "SendingPausedException", "MailFromDomainNotVerifiedException"] }],
  ["pause", { code: ["LimitExceededException", "ExpiredTokenException", "IncompleteSignatureException"] }],
  ["pause", { code: ["RequestExpired", "AccessDeniedException"] }],
  ["pause", { code: ["MessageRejected"], message: /not verified/i }],
];

/** It has no `lookUp`: SES cannot be searched by tag, so a lost reply is settled by its feedback. */
export function ses(options: SesOptions): Mailer {
  checkMailerOptions("ses", options, [
    "region",
    "accessKeyId",
    "secretAccessKey",
    "sessionToken",
    "configurationSet",
    "baseUrl",
  ]);
  if (!/^[a-z\d-]+$/.test(options.region ?? "")) throw new ConfigError('SES needs a `region`, such as "eu-west-1".');
  const api = new Api(dialect(options), { ...options, apiKey: options.accessKeyId });
  const path = "/v2/email/outbound-emails";
  return {
    ...keylessMailer("ses", api, options, (mail) => ({ path, body: toBody(mail, options.configurationSet) })),
    account() {
      credential("secretAccessKey of SES", options.secretAccessKey);
      return api.account();
    },
    status: (id, signal) => status(api, id, signal),
    probe: (signal) => api.probe("/v2/email/account", signal, ({ code }) => code === "AccessDeniedException"),
  };
}

function dialect({ region, secretAccessKey, sessionToken }: SesOptions): Dialect {
  return {
    name: "SES",
    baseUrl: `https://email.${region}.amazonaws.com`,
    authorize(accessKeyId, { method, origin, path, headers, body }) {
      const signed = aws4.sign(
        { service: "ses", region, host: new URL(origin).host, method, path, headers: { ...headers }, body },
        {
          accessKeyId,
          secretAccessKey: credential("secretAccessKey of SES", secretAccessKey),
          sessionToken: sessionToken && credential("sessionToken of SES", sessionToken),
        },
      );
      return Object.fromEntries(Object.entries(signed.headers ?? {}).map(([name, value]) => [name, String(value)]));
    },
    accepted: (json) => allIds(json?.MessageId),
    refusal: (json, answer) => ({
      code: (header(answer, "x-amzn-errortype") ?? String(json.__type ?? "")).replace(/:.*/, "").replace(/.*#/, ""),
      message: json.message ?? json.Message,
    }),
    replies: REPLIES,
  };
}

/** SES takes only ASCII in addresses and headers. */
function toBody(mail: Mail, configurationSet: string | undefined): string {
  const content = (Data: string | undefined): object | undefined => (Data ? { Data, Charset: "UTF-8" } : undefined);
  return JSON.stringify({
    FromEmailAddress: formatMailbox(mail.from, true),
    Destination: { ToAddresses: [formatMailbox(mail.to, true)] },
    ReplyToAddresses: mail.replyTo && [formatMailbox(mail.replyTo, true)],
    Content: {
      Simple: {
        Subject: content(mail.subject),
        Body: { Text: content(mail.text), Html: content(mail.html) },
        Headers: Object.entries(mail.headers).map(([Name, value]) => ({
          Name,
          Value: /[^ -~]/.test(value) ? encodeWords(value) : value,
        })),
        Attachments: mail.attachments.length
          ? mail.attachments.map((one) => ({
              FileName: one.filename,
              ContentType: one.contentType,
              RawContent: one.base64,
              ContentTransferEncoding: "BASE64",
            }))
          : undefined,
      },
    },
    EmailTags: [{ Name: "op_id", Value: mail.operationId }],
    ConfigurationSetName: configurationSet,
  });
}

const EVENTS = new Map<string, FeedbackKind>([
  ["DELIVERY", "delivered"],
  ["DELIVERY_DELAY", "delayed"],
  ["BOUNCE", "bounced"],
  ["COMPLAINT", "complained"],
  ["REJECT", "failed"],
  ["RENDERING_FAILURE", "failed"],
]);

async function status(api: Api, messageId: string, signal: AbortSignal): Promise<Feedback[]> {
  const message = await api.find(`/v2/email/insights/${encodeURIComponent(messageId)}`, { signal });
  const [insight] = message?.Insights ?? [];
  return (insight?.Events ?? []).flatMap(({ Type, Timestamp: time }: Untyped) => {
    const kind = EVENTS.get(Type);
    return kind ? polled(kind, { messageId, time, recipient: insight.Destination }) : [];
  });
}
