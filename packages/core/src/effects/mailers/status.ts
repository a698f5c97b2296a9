import type { Feedback, FeedbackKind } from "../../projections/feedback.js";

/** How far before the first attempt a search starts, since the provider's clock is not ours. */
export const SEARCH_MARGIN_MS = 5 * 60_000;

export interface Polled {
  messageId: string;
  time: unknown;
  recipient?: string;
  operationId?: string;
}

/** Feedback that was asked for. Only a webhook says enough about a bounce to blame the address. */
export function polled(kind: FeedbackKind, { messageId, time, recipient, operationId }: Polled): Feedback {
  return {
    kind,
    time: readTime(time) || Date.now(),
    messageId,
    operationId: operationId ?? null,
    recipient: recipient ?? null,
    bounce: kind === "bounced" ? "undetermined" : null,
    category: null,
  };
}

/** Unix milliseconds, from a date's text or from Unix seconds. NaN for anything else. */
export function readTime(time: unknown): number {
  return typeof time === "number" ? Math.round(time * 1000) : Date.parse(String(time));
}
