import { isUtf8 } from "node:buffer";
import { parseJson } from "../json.js";
import { header } from "./fields.js";
import type { Delivery } from "./source.js";

export const FORM = "application/x-www-form-urlencoded";
const MAX_FIELDS = 10_000;
const UTF8 = new TextDecoder();
const BYTE_ORDER_MARK_START = 0xef;

export interface Body {
  value: unknown;
  /** The bytes are that value's UTF-8 JSON, as they stand. */
  verbatim: boolean;
}

/** The content type, in lower case. */
export function contentType(delivery: Pick<Delivery, "headers">): string {
  return header(delivery, "content-type")?.toLowerCase() ?? "";
}

/** Reads JSON, a form, or JSON in a form's `payload` field. Throws with a cause that quotes nothing of the body. */
export function parseBody(delivery: Delivery): Body {
  const plain = isPlainUtf8(delivery.body);
  const text = bodyText(delivery, plain);
  if (isForm(delivery, text)) {
    const fields = formFields(text);
    return { value: typeof fields.payload === "string" ? parseJson(fields.payload) : fields, verbatim: false };
  }
  return { value: parseJson(text), verbatim: plain && delivery.body[0] !== BYTE_ORDER_MARK_START };
}

const peeked = new WeakMap<Delivery, unknown>();

/** For what must be read before the signature can be checked. Undefined when the body is unreadable. */
export function peek(delivery: Delivery): unknown {
  if (peeked.has(delivery)) return peeked.get(delivery);
  try {
    peeked.set(delivery, parseBody(delivery).value);
  } catch {
    peeked.set(delivery, undefined);
  }
  return peeked.get(delivery);
}

export function bodyText(delivery: Delivery, plain = isPlainUtf8(delivery.body)): string {
  // No provider signs its content type, so a charset must not change the meaning of bytes that are UTF-8.
  if (plain) return UTF8.decode(delivery.body);
  const charset = /charset\s*=\s*"?([\w-]{1,40})/.exec(contentType(delivery))?.[1] ?? "utf-8";
  try {
    return new TextDecoder(charset, { fatal: true }).decode(delivery.body);
  } catch {
    throw new Error(`the body is not ${charset} text`);
  }
}

/** A repeated name gives a list. */
export function formFields(text: string): Record<string, string | string[]> {
  if (text.split("&", MAX_FIELDS + 1).length > MAX_FIELDS) {
    throw new Error(`the form has more than ${MAX_FIELDS} fields`);
  }
  const fields: Record<string, string | string[]> = Object.create(null);
  for (const [name, value] of new URLSearchParams(text)) {
    const earlier = fields[name];
    if (Array.isArray(earlier)) earlier.push(value);
    else fields[name] = earlier === undefined ? value : [earlier, value];
  }
  return fields;
}

export function queryOf(url: string): string {
  return /\?(.*)/.exec(url)?.[1] ?? "";
}

/** UTF-16 can pass for UTF-8, but for its zero bytes. */
function isPlainUtf8(bytes: Buffer): boolean {
  return isUtf8(bytes) && !bytes.includes(0);
}

/** curl and others label JSON as a form unless they are told otherwise. */
function isForm(delivery: Delivery, text: string): boolean {
  return contentType(delivery).startsWith(FORM) && /^[^\s{["=][^=]*=/.test(text);
}
