import { header, type Answer, type Silence } from "./call.js";
import type { Outcome, RateHint, Reply } from "./effect.js";
import { oneLine, quotable, withoutAddresses } from "./text.js";

/** `limited` is a retry that spends no attempt. `suppress` is a failure that also suppresses the address. */
export type Verdict = "retry" | "limited" | "fail" | "suppress" | "pause" | "unknown";

/** What a provider said when it did not say yes. */
export interface Refusal {
  status: number;
  /** The provider's own name or number for the error. */
  code?: string;
  message?: string;
}

/** A row matches when all that it names matches. The first match wins. */
export type ReplyTable = readonly (readonly [
  verdict: Verdict,
  match: { status?: readonly number[]; code?: readonly string[]; message?: RegExp },
])[];

/** What HTTP itself means, for whatever a provider's table leaves out. */
const HTTP_REPLIES: ReplyTable = [
  ["limited", { status: [429] }],
  ["retry", { status: [408, 421, 423, 425] }],
  ["pause", { status: [301, 307, 308, 401, 402, 403, 404, 405, 407] }],
  ["unknown", { status: [409, 499] }],
];

export function verdictOf(table: ReplyTable, { status, code = "", message = "" }: Refusal): Verdict | undefined {
  // A recipient may choose an address that reads like a spent quota, which would pause everyone's mail.
  const words = withoutAddresses(message);
  return table.find(
    ([, match]) =>
      (match.status?.includes(status) ?? true) &&
      (match.code?.includes(code) ?? true) &&
      (match.message?.test(words) ?? true),
  )?.[0];
}

export function httpVerdict(table: ReplyTable, refusal: Refusal): Verdict {
  const otherwise = refusal.status >= 400 && refusal.status < 500 ? "fail" : "unknown";
  return verdictOf(table, refusal) ?? verdictOf(HTTP_REPLIES, refusal) ?? otherwise;
}

export function toOutcome(verdict: Verdict, reason: string, afterMs?: number): Outcome {
  switch (verdict) {
    case "limited":
      return { kind: "retry", reason, afterMs, limited: true };
    case "suppress":
      return { kind: "fail", reason, suppress: true };
    case "fail":
      return { kind: "fail", reason };
    default:
      return { kind: verdict, reason, afterMs };
  }
}

export function describeRefusal(who: string, { status, code, message }: Refusal): string {
  return `${who} answered ${status}${code ? ` ${quotable(code)}` : ""}${message ? `: ${quotable(message)}` : ""}`;
}

export function replyToSilence(who: string, { maybeSent, reason }: Silence): Reply {
  return { outcome: { kind: maybeSent ? "unknown" : "retry", reason: `${who}: ${reason}` } };
}

export function excerpt({ status, body }: Answer, length = 500): string {
  return oneLine(`${status} ${body.slice(0, length)}`);
}

const LONGEST_WAIT_MS = 24 * 3_600_000;

/** Reads `Retry-After`, which is seconds or a date. */
export function retryAfterMs(answer: Answer): number | undefined {
  const text = header(answer, "retry-after")?.trim();
  if (!text) return undefined;
  const waitMs = /^-?[\d.]+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return Number.isNaN(waitMs) ? undefined : Math.min(Math.max(0, waitMs), LONGEST_WAIT_MS);
}

/** Reads the `RateLimit-*` headers. `windowMs` is the provider's documented window, for when no policy names one. */
export function rateHint(answer: Answer, windowMs: number): RateHint | undefined {
  const number = (name: string): number | undefined => {
    const value = Number.parseFloat(header(answer, `ratelimit-${name}`) ?? "");
    return value >= 0 ? value : undefined;
  };
  const limit = number("limit");
  if (!limit) return undefined;
  const seconds = Number(/\bw=(\d+)/.exec(header(answer, "ratelimit-policy") ?? "")?.[1]);
  const reset = number("reset");
  return {
    limit,
    windowMs: seconds * 1000 || windowMs,
    remaining: number("remaining"),
    resetMs: reset === undefined ? undefined : Math.min(reset * 1000, LONGEST_WAIT_MS),
  };
}
