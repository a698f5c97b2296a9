import type { Untyped } from "@oncepost/core/rules/rule";
import { ok, requireFields, startMailApi, type FakeMailApi, type MailApiOptions, type Wire } from "./mail-api.js";
import type { Delivered } from "./post-office.js";
import type { Outgoing } from "./server.js";

function error(status: number, ErrorCode: number, Message: string): Outgoing {
  return { status, body: { ErrorCode, Message } };
}

const POSTMARK: Wire = {
  key: ({ headers }) => headers["x-postmark-server-token"]?.toString(),
  read({ path, body }) {
    if (path !== "/email") return undefined;
    const {
      From,
      To,
      ReplyTo,
      Subject,
      TextBody,
      HtmlBody,
      Headers = [],
      Attachments = [],
      Metadata,
    } = JSON.parse(body.toString());
    requireFields({ From, To, HtmlBody: HtmlBody ?? TextBody });
    const mail = {
      operationId: Metadata?.op_id,
      from: From,
      replyTo: ReplyTo,
      subject: Subject,
      text: TextBody,
      html: HtmlBody,
    };
    const headers = Object.fromEntries(Headers.map((one: Untyped) => [one.Name, one.Value]));
    const attachments = Attachments.map((one: Untyped) => ({
      filename: one.Name,
      contentType: one.ContentType,
      base64: one.Content,
    }));
    return [{ ...mail, to: To, headers, attachments }];
  },
  accepted: ([MessageID]) => ok({ MessageID, ErrorCode: 0, Message: "OK" }),
  refusals: {
    defer: error(503, 100, "The Postmark API is offline for maintenance."),
    refuse: error(422, 300, "Invalid 'To' address."),
    "rate-limit": error(429, 429, "Rate limit exceeded."),
    "bad-key": error(401, 10, "The server token is not valid."),
    quota: error(422, 405, "Not allowed to send: the account has run out of credits."),
    error: error(500, 101, "Internal server error."),
  },
  query({ path, query }, { inbox }) {
    if (path === "/server") return ok({ ID: 1 });
    if (path === "/messages/outbound") {
      return ok({ Messages: inbox.filter((mail) => mail.operationId === query.get("metadata_op_id")).map(show) });
    }
    const mail = inbox.find(({ id }) => path === `/messages/outbound/${id}/details`);
    return mail ? ok(show(mail)) : error(422, 701, "This message was not found.");
  },
};

function show({ id, operationId, recipient, time }: Delivered): object {
  const MessageEvents = [{ Type: "Delivered", Recipient: recipient, ReceivedAt: new Date(time).toISOString() }];
  return { MessageID: id, Metadata: { op_id: operationId }, MessageEvents };
}

export function startPostmark(options: MailApiOptions = {}): Promise<FakeMailApi> {
  return startMailApi(POSTMARK, options);
}
