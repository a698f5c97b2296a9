import { asciiAddress, parseAddress } from "./address.js";
import type { Address } from "./mail.js";

const WORDS = /^[\p{L}\p{M}\p{N}'-]+(?: [\p{L}\p{M}\p{N}'-]+)*$/u;
/** What a careless parser could take for an address, or for an encoded word, even inside quotes. */
const RISKY = /[<>@"\\]|=\?/;
const ENCODED_WORDS = /=\?UTF-8\?B\?([\w+/=]*)\?=(?: (?==\?))?/g;

/** `Name <address>`, for APIs that take it as one text. With `ascii`, a name in any other script is encoded too. */
export function formatMailbox({ address, name }: Address, ascii = false): string {
  const bare = asciiAddress(address);
  if (!name) return bare;
  if (RISKY.test(name) || (ascii && /[^ -~]/.test(name))) return `${encodeWords(name)} <${bare}>`;
  return WORDS.test(name) ? `${name} <${bare}>` : `"${name}" <${bare}>`;
}

/** The reverse of `formatMailbox`. */
export function readMailbox(text: string): Address {
  const open = text.lastIndexOf(" <");
  if (open < 0) return parseAddress(text);
  const name = text
    .slice(0, open)
    .replace(/^"(.*)"$/, "$1")
    .replace(ENCODED_WORDS, (_, base64: string) => Buffer.from(base64, "base64").toString());
  return { address: text.slice(open + 2, -1), name };
}

/** RFC 2047. Eleven characters are at most 44 bytes, which keeps a word within its 75 columns. */
export function encodeWords(text: string): string {
  const pieces = text.match(/.{1,11}/gsu) ?? [];
  return pieces.map((piece) => `=?UTF-8?B?${Buffer.from(piece).toString("base64")}?=`).join(" ");
}
