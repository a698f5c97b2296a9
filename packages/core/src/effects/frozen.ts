import { parseJson } from "../json.js";
import type { Frozen } from "./effect.js";
import type { Mail } from "./mail.js";
import { fromResendMail, RESEND_FORMAT, type ResendMail } from "./mailers/resend-format.js";

/** One call of an HTTP step. Its credentials are added when it is sent. */
export interface HttpRequest {
  operationId: string;
  method: string;
  /** For people to read. Whatever part of the step's `url` may be a secret is left out. */
  url: string;
  /** What follows the step's `url`, encoded: a path, and a query with no "?". */
  path: string;
  query: string;
  /** JSON text. */
  body?: string;
}

/** The formats whose body is one `Mail`, or one `HttpRequest`, as JSON. */
const MAIL_FORMAT = "mail";
export const HTTP_FORMAT = "http";

/** For a provider with no idempotency key, whose request need not be the same bytes twice. */
export function freezeMail([mail]: readonly Mail[]): Frozen {
  return { format: MAIL_FORMAT, body: JSON.stringify(mail) };
}

export function thawMail({ body }: Frozen): Mail {
  return JSON.parse(body) as Mail;
}

/** What a request carried, in the order of its operations. Null stands for what was erased. */
export function showRequest({ format, body }: Frozen): (Mail | HttpRequest | null)[] {
  const items = [parseJson(body)].flat();
  if (format === RESEND_FORMAT) return items.map((item) => (item === null ? null : fromResendMail(item as ResendMail)));
  if (format === MAIL_FORMAT || format === HTTP_FORMAT) return items as (Mail | HttpRequest | null)[];
  throw new Error(`A request in the format "${format}" cannot be read by this version.`);
}

/** The request's body without one operation's part. It is then evidence only, and must never be sent again. */
export function eraseFromRequest({ body }: Frozen, index: number): string {
  const items = parseJson(body);
  return JSON.stringify(Array.isArray(items) ? items.map((item, at) => (at === index ? null : item)) : null);
}
