import type { Untyped } from "@oncepost/core/rules/rule";
import { ok, requireFields, startMailApi, type FakeMailApi, type MailApiOptions, type Wire } from "./mail-api.js";
import type { Outgoing } from "./server.js";

function error(status: number, type: string, message: string): Outgoing {
  return { status, body: { message }, headers: { "x-amzn-errortype": `${type}:http://internal.example/` } };
}

/** It takes the access key id for the key, and checks the signature's form but not its value. */
const SIGNED =
  /^AWS4-HMAC-SHA256 Credential=([^/]+)\/\d{8}\/[\w-]+\/ses\/aws4_request, SignedHeaders=\S*host\S*, Signature=[\da-f]{64}$/;

const SES: Wire = {
  key: ({ headers }) => SIGNED.exec(headers.authorization ?? "")?.[1],
  read({ path, body }) {
    if (path !== "/v2/email/outbound-emails") return undefined;
    const {
      FromEmailAddress: from,
      Destination,
      ReplyToAddresses,
      Content,
      EmailTags = [],
    } = JSON.parse(body.toString());
    const { Subject, Body, Headers = [], Attachments = [] } = Content.Simple;
    requireFields({ from, Subject, Body: Body.Text ?? Body.Html });
    if (/[^ -~]/.test(JSON.stringify([from, Destination, ReplyToAddresses, Headers]))) throw new Error("Not ASCII.");
    return Object.values<string[]>(Destination)
      .flat()
      .map((to) => ({
        operationId: EmailTags.find((tag: Untyped) => tag.Name === "op_id")?.Value,
        from,
        to,
        replyTo: ReplyToAddresses?.[0],
        subject: Subject.Data,
        text: Body.Text?.Data,
        html: Body.Html?.Data,
        headers: Object.fromEntries(Headers.map((one: Untyped) => [one.Name, one.Value])),
        attachments: Attachments.map((one: Untyped) => ({
          filename: one.FileName,
          contentType: one.ContentType,
          base64: one.RawContent,
        })),
      }));
  },
  accepted: ([MessageId]) => ok({ MessageId }),
  refusals: {
    defer: error(408, "RequestTimeoutException", "The request timed out."),
    refuse: error(400, "BadRequestException", "Illegal address"),
    "rate-limit": error(429, "TooManyRequestsException", "Maximum sending rate exceeded."),
    "bad-key": error(403, "UnrecognizedClientException", "The security token included in the request is invalid."),
    quota: error(429, "TooManyRequestsException", "Daily message quota exceeded."),
    error: error(500, "InternalFailure", "Internal failure."),
  },
  query({ path }, { inbox }) {
    if (path === "/v2/email/account") return ok({ SendingEnabled: true });
    const mail = inbox.find(({ id }) => path === `/v2/email/insights/${id}`);
    return (
      mail &&
      ok({ Insights: [{ Destination: mail.recipient, Events: [{ Type: "DELIVERY", Timestamp: mail.time / 1000 }] }] })
    );
  },
};

export function startSes(options: MailApiOptions = {}): Promise<FakeMailApi> {
  return startMailApi(SES, options);
}
