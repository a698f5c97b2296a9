export const FEEDBACK_KINDS = [
  "sent",
  "delivered",
  "delayed",
  "bounced",
  "complained",
  "failed",
  "opened",
  "clicked",
  "unsubscribed",
  "suppressed",
] as const;
export type FeedbackKind = (typeof FEEDBACK_KINDS)[number];

/** Only `address` says that the recipient's address is bad. `policy` is a permanent refusal of us or our content. */
export const BOUNCE_CLASSES = ["address", "soft", "policy", "undetermined"] as const;
export type BounceClass = (typeof BOUNCE_CLASSES)[number];

/** What a provider said about one message and one recipient, in neutral words. */
export interface Feedback {
  kind: FeedbackKind;
  /** By the provider's clock, in Unix milliseconds. */
  time: number;
  /** The provider's message id, spelled as its send call returns it. */
  messageId: string | null;
  /** Our operation id, where the provider echoes the `op_id` tag. */
  operationId: string | null;
  recipient: string | null;
  bounce: BounceClass | null;
  /** For `unsubscribed`: the category that was left. Null means every optional category. */
  category: string | null;
}
