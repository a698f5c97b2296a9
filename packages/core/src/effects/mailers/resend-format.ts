import { OPERATION_HEADER } from "../headers.js";
import type { Mail } from "../mail.js";
import { formatMailbox, readMailbox } from "../mailbox.js";

/** One mail as Resend takes it. MailBlastr takes the same, without tags. */
export interface ResendMail {
  from: string;
  to: [string];
  reply_to?: string;
  subject: string;
  text?: string;
  html?: string;
  headers: Record<string, string>;
  attachments?: { filename: string; content: string; content_type: string }[];
  tags?: [{ name: "op_id"; value: string }];
}

/** The format of a frozen request that is the very body sent: one such mail, or a list of them. */
export const RESEND_FORMAT = "resend";

export function toResendMail(mail: Mail): ResendMail {
  return {
    from: formatMailbox(mail.from),
    to: [formatMailbox(mail.to)],
    reply_to: mail.replyTo && formatMailbox(mail.replyTo),
    subject: mail.subject,
    text: mail.text,
    html: mail.html,
    headers: mail.headers,
    attachments: mail.attachments.length
      ? mail.attachments.map((one) => ({ filename: one.filename, content: one.base64, content_type: one.contentType }))
      : undefined,
    tags: [{ name: "op_id", value: mail.operationId }],
  };
}

export function fromResendMail(sent: ResendMail): Mail {
  return {
    operationId: sent.tags?.[0].value ?? sent.headers[OPERATION_HEADER] ?? "",
    from: readMailbox(sent.from),
    to: readMailbox(sent.to[0]),
    replyTo: sent.reply_to === undefined ? undefined : readMailbox(sent.reply_to),
    subject: sent.subject,
    text: sent.text,
    html: sent.html,
    headers: sent.headers,
    attachments: (sent.attachments ?? []).map((one) => ({
      filename: one.filename,
      contentType: one.content_type,
      base64: one.content,
    })),
  };
}
