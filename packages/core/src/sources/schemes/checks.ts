import { timingSafeEqual } from "node:crypto";
import { timeOf } from "../fields.js";
import type { Delivery, Refusal } from "../source.js";

/** More than any rotation needs. Each one may cost a public-key operation. */
const MAX_SIGNATURES = 16;

export const MISMATCH: Refusal = { cause: "mismatch", detail: "the signature does not match the body and the secret" };

export function missing(what: string): Refusal {
  return { cause: "unsigned", detail: `the ${what} is missing` };
}

export function malformed(detail: string): Refusal {
  return { cause: "malformed", detail };
}

/** Compares in constant time, but for the length. */
export function same(expected: string, given: string): boolean {
  const [left, right] = [Buffer.from(expected), Buffer.from(given)];
  return left.length === right.length && timingSafeEqual(left, right);
}

/** Makes a function that finds what follows each `prefix` in a list such as `t=1,v1=a,v1=b` or `v1,a v1,b`. */
export function entries(prefix: string): (list: string) => string[] {
  const pattern = new RegExp(`(?:^|[\\s,;])${prefix.replace(/\W/g, "\\$&")}([^\\s,;]+)`, "g");
  return (list) => {
    const found: string[] = [];
    pattern.lastIndex = 0;
    for (let match; found.length < MAX_SIGNATURES && (match = pattern.exec(list));) found.push(match[1]!);
    return found;
  };
}

/** Asked only of a time whose signature is right. */
export function checkAge(signedAt: string, delivery: Delivery, toleranceMs: number): Refusal | undefined {
  const time = timeOf(signedAt);
  if (time === undefined) return malformed("the signed timestamp is not a time");
  const age = Math.trunc((delivery.receivedAt - time) / 1000);
  if (Math.abs(age) * 1000 <= toleranceMs) return undefined;
  const when = age > 0 ? `${age} s old` : `${-age} s ahead of this machine's clock`;
  return { cause: "stale", detail: `the signature is right but ${when}, and ${toleranceMs / 1000} s is allowed` };
}
