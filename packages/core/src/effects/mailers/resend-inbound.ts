import { BadRecord, loader, type Loader } from "../../rules/records.js";
import type { Untyped } from "../../rules/rule.js";
import type { Tenant } from "../../tenant.js";
import type { InboundMail } from "../inbound.js";
import { Api, ApiError, type ApiOptions } from "./api.js";
import { RESEND } from "./resend.js";

type Account = Pick<ApiOptions, "apiKey" | "baseUrl">;

/** Loads inbound mail from Resend's Receiving API, by the `email_id` of an `email.received` event. */
export function receivedByResend(account: Account | ((tenant: Tenant) => Account)): Loader<InboundMail> {
  return loader({
    batchSize: 1,
    // These requests count against the same small rate limit as sends.
    concurrency: 2,
    perTenant: typeof account === "function",
    untrusted: true,
    async load([id = ""], { tenant, signal }) {
      const api = new Api(RESEND, typeof account === "function" ? account(tenant) : account);
      if (!/^[\w-]+$/.test(id)) throw new BadRecord("This is not the id of a mail at Resend.");
      try {
        const mail = await api.find(`/emails/receiving/${id}?html_format=cid`, { signal });
        return new Map(mail ? [[id, toInboundMail(id, mail)]] : []);
      } catch (error) {
        throw error instanceof ApiError && isAboutOneMail(error) ? new BadRecord(error.message) : error;
      }
    },
  });
}

function isAboutOneMail({ refusal }: ApiError): boolean {
  return refusal.status === 422 || refusal.code === "email_above_quota";
}

function toInboundMail(id: string, mail: Untyped): InboundMail {
  const headers: Record<string, string> = Object.create(null);
  for (const [spelled, value] of Object.entries(mail.headers ?? {})) {
    const name = spelled.toLowerCase();
    const lines = [headers[name] ?? [], value ?? []].flat();
    if (lines.length)
      headers[name] = lines.map((one) => (typeof one === "string" ? one : JSON.stringify(one))).join("\n");
  }
  return {
    id,
    from: mail.from ?? "",
    to: [...new Set<string>([mail.to ?? [], mail.received_for ?? []].flat())],
    subject: mail.subject ?? "",
    text: mail.text ?? null,
    html: mail.html ?? null,
    messageId: mail.message_id ?? headers["message-id"] ?? null,
    headers,
    attachments: (mail.attachments ?? []).map((one: Untyped) => ({
      id: one.id,
      filename: one.filename ?? null,
      contentType: one.content_type ?? null,
      size: one.size ?? null,
    })),
  };
}
