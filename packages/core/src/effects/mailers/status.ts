import type { BounceClass, Feedback, FeedbackKind } from "../../projections/feedback.js";

/** How far before the first attempt a search starts, since the provider's clock is not ours. */
export const SEARCH_MARGIN_MS = 5 * 60_000;

export interface Polled {
  messageId: string;
  time: unknown;
  recipient?: string;
  operationId?: string;
  bounce?: BounceClass;
}

/** Feedback that was asked for. A bounce of no stated class blames nobody's address. */
export function polled(kind: FeedbackKind, { messageId, time, recipient, operationId, bounce }: Polled): Feedback {
  return {
    kind,
    time: readTime(time) || Date.now(),
    messageId,
    operationId: operationId ?? null,
    recipient: recipient ?? null,
    bounce: kind === "bounced" ? (bounce ?? "undetermined") : null,
    category: null,
  };
}

/** Unix milliseconds, from a date's text or from Unix seconds. NaN for anything else. */
export function readTime(time: unknown): number {
  return typeof time === "number" ? Math.round(time * 1000) : Date.parse(String(time));
}
