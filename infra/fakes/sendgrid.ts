import { formatMailbox } from "@oncepost/core/effects/mailbox";
import type { Untyped } from "@oncepost/core/rules/rule";
import {
  bearerKey,
  ok,
  requireFields,
  startMailApi,
  type FakeMailApi,
  type MailApiOptions,
  type Wire,
} from "./mail-api.js";
import type { Outgoing } from "./server.js";

function error(status: number, message: string, field: string | null = null): Outgoing {
  return { status, body: { errors: [{ message, field }] } };
}

const party = (one: Untyped): string => formatMailbox({ name: one.name, address: one.email });

const SENDGRID: Wire = {
  key: bearerKey,
  read({ path, body }) {
    if (path !== "/v3/mail/send") return undefined;
    const {
      personalizations,
      from,
      reply_to,
      subject,
      content,
      headers = {},
      attachments,
      custom_args,
    } = JSON.parse(body.toString());
    requireFields({ from, subject, content: content?.length, attachments: attachments?.length ?? true });
    const part = (type: string): string | undefined => content.find((one: Untyped) => one.type === type)?.value;
    const recipients: Untyped[] = personalizations.flatMap((one: Untyped) =>
      [one.to, one.cc ?? [], one.bcc ?? []].flat(),
    );
    return recipients.map((to) => ({
      operationId: custom_args?.op_id,
      from: party(from),
      to: party(to),
      replyTo: reply_to && party(reply_to),
      subject,
      text: part("text/plain"),
      html: part("text/html"),
      headers,
      attachments: (attachments ?? []).map((one: Untyped) => ({
        filename: one.filename,
        contentType: one.type,
        base64: one.content,
      })),
    }));
  },
  accepted: ([id = ""]) => ({ status: 202, headers: { "x-message-id": id } }),
  refusals: {
    defer: error(408, "Request timeout"),
    refuse: error(400, "Does not contain a valid address.", "personalizations.0.to.0.email"),
    "rate-limit": error(429, "too many requests"),
    "bad-key": error(401, "The provided authorization grant is invalid, expired, or revoked"),
    quota: error(401, "Maximum credits exceeded"),
    error: error(500, "Internal server error"),
  },
  query({ path, body }, office) {
    if (path === "/v3/scopes") return ok({ scopes: ["mail.send"] });
    if (path === "/v3/logs") {
      const [, to = ""] = /to_email = "([^"]*)"/.exec(JSON.parse(body.toString()).query) ?? [];
      return ok({ messages: office.mailTo(to).map(({ id }) => ({ sg_message_id: `${id}.recvd-1.0` })) });
    }
    const mail = office.inbox.find(({ id }) => path === `/v3/logs/${id}.recvd-1.0`);
    return mail && ok({ status: "delivered", to_email: mail.recipient, custom_args: { op_id: mail.operationId } });
  },
};

export function startSendgrid(options: MailApiOptions = {}): Promise<FakeMailApi> {
  return startMailApi(SENDGRID, options);
}
