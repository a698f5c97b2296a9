import { Faults } from "./faults.js";

/** One mail as its recipient gets it. */
export interface Delivered {
  /** The provider's message id. */
  id: string;
  operationId: string | undefined;
  /** As the request spelled them, names included. */
  from: string;
  to: string;
  replyTo?: string;
  /** The bare address that it went to. */
  recipient: string;
  subject: string;
  text?: string;
  html?: string;
  headers: Record<string, string>;
  attachments: { filename: string; contentType: string; base64: string }[];
  /** Unix milliseconds. */
  time: number;
}

export type Submitted = Omit<Delivered, "id" | "recipient" | "time">;

/** One request to send. */
export interface SendRequest {
  path: string;
  idempotencyKey: string | undefined;
  mails: Submitted[];
  /** The bare addresses. */
  recipients: string[];
  /** Unix milliseconds. */
  time: number;
  fault?: MailFault;
  /** Absent until it is answered, and after a hang-up. */
  status?: number;
}

/** The ways to say no. After each, nothing was accepted. `error` is a 500, which does not say so. */
export type RefusalFault = "defer" | "refuse" | "rate-limit" | "bad-key" | "quota" | "error";

/** `stall` holds the request until `faults.release()` and then accepts it, even if the caller has left. */
export type MailFault =
  RefusalFault | "stall" | "hang-up" | "accept-then-stall" | "accept-then-hang-up" | "accept-then-error";

export interface PostOfficeOptions {
  /** A free one by default. */
  port?: number;
  /** Keeps the counts but no mail and no requests, for long runs. */
  countsOnly?: boolean;
  /** Called for each mail that a recipient gets. */
  onMail?(mail: Delivered): void;
}

/** What every fake mail provider keeps: what was asked, what recipients got, and what is to go wrong. */
export class PostOffice {
  readonly inbox: Delivered[] = [];
  readonly requests: SendRequest[] = [];
  readonly counts = { delivered: 0, requests: 0, limited: 0, replayed: 0, mostAtOnce: 0 };
  readonly faults = new Faults<MailFault, SendRequest>();
  readonly #options: PostOfficeOptions;
  #atOnce = 0;

  constructor(options: PostOfficeOptions) {
    this.#options = options;
  }

  /** What one address got. */
  mailTo(address: string): Delivered[] {
    return this.inbox.filter((mail) => mail.recipient === address);
  }

  /** Logs a request. Call `end` when it is over. */
  begin(path: string, mails: Submitted[], idempotencyKey?: string): SendRequest {
    const request = { path, idempotencyKey, mails, recipients: mails.map(({ to }) => bare(to)), time: Date.now() };
    this.counts.requests++;
    this.counts.mostAtOnce = Math.max(this.counts.mostAtOnce, ++this.#atOnce);
    if (!this.#options.countsOnly) this.requests.push(request);
    return request;
  }

  end(request: SendRequest, status: number | undefined): void {
    request.status = status;
    this.#atOnce--;
  }

  deliver(submitted: Submitted, id: string): void {
    const { countsOnly, onMail } = this.#options;
    this.counts.delivered++;
    if (countsOnly && !onMail) return;
    const mail = { ...submitted, id, recipient: bare(submitted.to), time: Date.now() };
    if (!countsOnly) this.inbox.push(mail);
    onMail?.(mail);
  }
}

function bare(mailbox: string): string {
  return mailbox.endsWith(">") ? mailbox.slice(mailbox.lastIndexOf("<") + 1, -1) : mailbox;
}
