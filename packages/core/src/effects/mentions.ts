import { domainToUnicode } from "node:url";
import { normalizeAddress } from "./address.js";

const ERASED = "[erased]";
/** Not the end of a longer address. What looks like a letter may be the end of an escape, such as `\n` or `%3C`. */
const BEFORE = String.raw`(?:(?<![\p{L}\p{N}_.+\\-])|(?<=\\[nrt]|\\u00(?:0.|2[0-27-9c]|3[a-e])|%(?:0.|2[0-27-9c]|3[a-e])))`;
const AFTER = String.raw`(?![\p{L}\p{N}_-]|\.[\p{L}\p{N}])`;

/** Finds one address in text, however JSON, a URL or HTML has spelled it, and never inside another address. */
export interface Mentions {
  /** A case-insensitive pattern for Postgres that matches every mention, in text or escaped bytes, and little else. */
  rough: string;
  areIn(text: string): boolean;
  redact(text: string): string;
}

export function mentionsOf(address: string): Mentions {
  const normal = normalizeAddress(address);
  const at = normal.lastIndexOf("@") + 1;
  const unicode = normal.slice(0, at) + domainToUnicode(normal.slice(at));
  const forms = [...new Set([normal, unicode])];
  const spellings = forms.map((form) => [...form].map(spellingsOf).join("")).join("|");
  const exact = new RegExp(`${BEFORE}(?:${spellings})${AFTER}`, "giu");
  return {
    rough: forms.map(roughly).join("|"),
    areIn: (text) => text.search(exact) >= 0,
    redact: (text) => text.replace(exact, ERASED),
  };
}

function spellingsOf(character: string): string {
  if (/[a-z\d]/.test(character)) return character;
  const ways = [...new Set([character, character.toUpperCase()])].flatMap((one) => {
    const point = one.codePointAt(0)!;
    const units = one.split("").map((unit) => String.raw`\\+u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
    const bytes = Buffer.from(one).toString("hex").replace(/../g, "%$&");
    return [`\\u{${point.toString(16)}}`, units.join(""), bytes, `&#${point};`, `&#x${point.toString(16)};`];
  });
  return `(?:${ways.join("|")})`;
}

/** Only ASCII letters and digits are spelled the same everywhere. */
function roughly(form: string): string {
  const inner = form.replace(/^[^a-z\d]+|[^a-z\d]+$/g, "");
  return inner.replace(/[^a-z\d]+/g, (gap) => (/^[ -~]$/.test(gap) ? "[^a-z0-9][^@]{0,8}" : ".*"));
}
