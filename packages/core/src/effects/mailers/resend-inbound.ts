import { setTimeout as sleep } from "node:timers/promises";
import { obtain } from "../../collections.js";
import { BadRecord, loader, type Loader } from "../../rules/records.js";
import type { Untyped } from "../../rules/rule.js";
import type { Tenant } from "../../tenant.js";
import type { RateHint } from "../effect.js";
import type { InboundMail } from "../inbound.js";
import { Api, ApiError, type ApiOptions } from "./api.js";
import { RESEND } from "./resend.js";

type Account = Pick<ApiOptions, "apiKey" | "baseUrl">;

/** Reads count against the same small limit as sends, and a flood of strangers' mail must leave room for those. */
const SHARE_OF_RATE = 1 / 3;
/** A received mail never changes, and each step of its rule loads it again. */
const KEEP_MS = 60_000;
const MOST_KEPT = 500;
const LONGEST_KEPT = 100_000;

/** Loads inbound mail from Resend's Receiving API, by the `email_id` of an `email.received` event. */
export function receivedByResend(account: Account | ((tenant: Tenant) => Account)): Loader<InboundMail> {
  const inboxes = new Map<string, Inbox>();
  return loader({
    batchSize: 1,
    concurrency: 4,
    perTenant: typeof account === "function",
    untrusted: true,
    async load([id = ""], { tenant, signal }) {
      if (!/^[\w-]+$/.test(id)) throw new BadRecord("This is not the id of a mail at Resend.");
      const api = new Api(RESEND, typeof account === "function" ? account(tenant) : account);
      const mail = await obtain(inboxes, api.account(), () => new Inbox(api)).read(id, signal);
      return new Map(mail ? [[id, mail]] : []);
    },
  });
}

class Inbox {
  readonly #api: Api;
  readonly #kept = new Map<string, InboundMail>();
  #gapMs = 0;
  #nextAt = 0;

  constructor(api: Api) {
    this.#api = api;
  }

  async read(id: string, signal: AbortSignal): Promise<InboundMail | undefined> {
    const kept = this.#kept.get(id);
    if (kept) return kept;
    const pace = (): Promise<void> => this.#takeTurn(signal);
    const learn = ({ limit, windowMs }: RateHint): void => void (this.#gapMs = windowMs / limit / SHARE_OF_RATE);
    try {
      const found = await this.#api.find(`/emails/receiving/${id}?html_format=cid`, { signal, pace, learn });
      return found && this.#keep(toInboundMail(id, found));
    } catch (error) {
      throw error instanceof ApiError && isAboutOneMail(error) ? new BadRecord(error.message) : error;
    }
  }

  /** A turn is taken only when it comes, so a read that gives up wastes none. */
  async #takeTurn(signal: AbortSignal): Promise<void> {
    while (Date.now() < this.#nextAt) await sleep(this.#nextAt - Date.now(), undefined, { signal });
    this.#nextAt = Date.now() + this.#gapMs;
  }

  #keep(mail: InboundMail): InboundMail {
    if (this.#kept.size < MOST_KEPT && (mail.text?.length ?? 0) + (mail.html?.length ?? 0) <= LONGEST_KEPT) {
      this.#kept.set(mail.id, mail);
      setTimeout(() => this.#kept.delete(mail.id), KEEP_MS).unref();
    }
    return mail;
  }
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
