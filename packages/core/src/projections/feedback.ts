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

/** After one of these, there is no need to ask the provider what became of a message. */
export const FINAL_KINDS: readonly FeedbackKind[] = ["delivered", "bounced", "failed", "suppressed"];

/** The source of the feedback that Oncepost makes itself, by look-ups and unsubscribe links. Its types are the kinds. */
export const OWN_SOURCE = "oncepost";

/** What a feedback event says, and the mail that it is about. */
export interface About extends Pick<Feedback, "kind" | "bounce" | "category"> {
  operationId: string;
  /** The rule and step that sent the mail, with its business key, recipient id and record. */
  rule: string;
  step: string;
  key: string;
  recipient: string;
  recordId: string | null;
  /** The mail was itself triggered by feedback. */
  reaction: boolean;
}

/** What this feedback stops: empty for all mail, `*` for every optional category, else one category. */
export function suppressionBy({
  kind,
  bounce,
  category,
}: Pick<Feedback, "kind" | "bounce" | "category">): { category: string; cause: string } | undefined {
  if (kind === "unsubscribed") return { category: category || "*", cause: kind };
  return kind === "complained" || (kind === "bounced" && bounce === "address")
    ? { category: "", cause: kind }
    : undefined;
}
