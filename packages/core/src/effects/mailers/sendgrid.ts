import type { Untyped } from "../../rules/rule.js";
import { checkMailerOptions } from "../account.js";
import { asciiAddress } from "../address.js";
import { header } from "../call.js";
import type { Found, LookUp } from "../effect.js";
import { thawMail } from "../frozen.js";
import type { Address, Mail } from "../mail.js";
import type { Mailer } from "../mailer.js";
import { Api, bearer, keylessMailer, type ApiOptions, type Dialect } from "./api.js";
import { SEARCH_MARGIN_MS } from "./status.js";

const SENDGRID: Dialect = {
  name: "SendGrid",
  baseUrl: "https://api.sendgrid.com",
  authorize: bearer,
  accepted: (_, answer) => (answer.status === 202 ? [header(answer, "x-message-id") ?? null] : undefined),
  refusal: (json) => ({ code: json.errors?.[0]?.field, message: json.errors?.[0]?.message }),
  // Its statuses mean what HTTP says. Spent credits come as a 401.
  replies: [],
};

/** It has no `status`: its logs are read by an id that is longer than the one a send returns. */
export function sendgrid(options: ApiOptions): Mailer {
  checkMailerOptions("sendgrid", options, ["apiKey", "baseUrl"]);
  const api = new Api(SENDGRID, options);
  return {
    ...keylessMailer("sendgrid", api, options, (mail) => ({ path: "/v3/mail/send", body: toBody(mail) })),
    lookUp: (request) => lookUp(api, request),
    async probe(signal) {
      const { scopes } = await api.read("/v3/scopes", { signal });
      if (!scopes?.includes("mail.send")) throw new Error("This SendGrid key lacks the scope mail.send.");
    },
  };
}

function toBody(mail: Mail): string {
  const party = ({ address, name }: Address): object => ({ email: asciiAddress(address), name });
  const content = [
    { type: "text/plain", value: mail.text },
    { type: "text/html", value: mail.html },
  ];
  return JSON.stringify({
    personalizations: [{ to: [party(mail.to)] }],
    from: party(mail.from),
    reply_to: mail.replyTo && party(mail.replyTo),
    subject: mail.subject,
    content: content.filter(({ value }) => value),
    headers: mail.headers,
    attachments: mail.attachments.length
      ? mail.attachments.map((one) => ({ content: one.base64, filename: one.filename, type: one.contentType }))
      : undefined,
    custom_args: { op_id: mail.operationId },
  });
}

/** The logs cannot be searched by custom argument, so each mail to this recipient is fetched to read its own. */
async function lookUp(api: Api, request: LookUp): Promise<Found[]> {
  const { operationId, to } = thawMail(request);
  const since = new Date(request.since.getTime() - SEARCH_MARGIN_MS).toISOString().replace(/\.\d+/, "");
  const query = `to_email = ${JSON.stringify(asciiAddress(to.address))} AND sg_message_id_created_at > TIMESTAMP "${since}"`;
  const { messages } = await api.read("/v3/logs", request, { query, limit: 100 });

  for (const { sg_message_id: id } of messages as Untyped[]) {
    const message = await api.find(`/v3/logs/${encodeURIComponent(id)}`, request);
    if (message?.custom_args?.op_id === operationId) return [{ operationId, providerId: id.split(".")[0] }];
  }
  return [];
}
