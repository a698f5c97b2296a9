import { randomUUID } from "node:crypto";

export const MAX_DEPTH = 128;
const MAX_DIGITS = 1000;
const LONG_TEXT = 100_000;

type Node = Record<string, unknown>;

/**
 * Reads a payload or a record. Integers past 2^53 become bigints, and `__proto__` is a key like any other.
 * Throws on what is not JSON, or is nested so deeply that later code could overflow its stack.
 */
export function parseJson(text: string): unknown {
  if (text.length > LONG_TEXT) checkBrackets(text);
  const value = parse(text);
  return mayBeRounded(value, 0) ? restore(value, JSON.parse(quoteLongIntegers(text))) : value;
}

/** Writes JSON, bigints included. */
export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    const mark = randomUUID();
    const marked = JSON.stringify(value, (_, item: unknown) => (typeof item === "bigint" ? `${mark}${item}` : item));
    return marked.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
  }
}

export function isObject(value: unknown): value is Node {
  return typeof value === "object" && value !== null;
}

/** The parser's own message quotes the text, and errors end in logs and reasons. */
function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const position = / at position \d+(?= \(line|$)/.exec((error as Error).message)?.[0] ?? "";
    // eslint-disable-next-line preserve-caught-error -- the cause would quote it too
    throw new SyntaxError(`the body is not valid JSON${text.trim() === "" ? ": it is empty" : position}`);
  }
}

/** Visits every value, since it also enforces the depth. */
function mayBeRounded(value: unknown, depth: number): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (!isObject(value)) return false;
  if (depth === MAX_DEPTH) throw tooDeep();
  let found = false;
  if (Array.isArray(value)) for (const item of value) found = mayBeRounded(item, depth + 1) || found;
  else for (const key in value) found = mayBeRounded(value[key], depth + 1) || found;
  return found;
}

/** Refuses a long text before it is parsed, since megabytes of brackets take most of a second. */
function checkBrackets(text: string): void {
  let depth = 0;
  let inString = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === "\\") index++;
    else if (character === '"') inString = !inString;
    else if (inString) continue;
    else if (character === "]" || character === "}") depth--;
    else if ((character === "[" || character === "{") && ++depth > MAX_DEPTH) throw tooDeep();
  }
}

function tooDeep(): RangeError {
  return new RangeError(`the JSON is nested more than ${MAX_DEPTH} levels deep`);
}

function quoteLongIntegers(text: string): string {
  let inString = false;
  return text.replace(/\\.|"|(?<![\d.eE+-])-?\d{16,}(?![\d.eE])/g, (token) => {
    if (token === '"') inString = !inString;
    if (token === '"' || inString) return token;
    if (token.length > MAX_DIGITS) throw new RangeError(`the JSON has an integer of more than ${MAX_DIGITS} digits`);
    return `"${token}"`;
  });
}

/** Walks two readings of one text. Where the first has a number and the second its digits, the digits are exact. */
function restore(value: unknown, quoted: unknown): unknown {
  if (typeof value === "number" && typeof quoted === "string" && !Number.isSafeInteger(value)) return BigInt(quoted);
  if (isObject(value) && isObject(quoted)) {
    for (const key of Object.keys(value)) value[key] = restore(value[key], quoted[key]);
  }
  return value;
}
