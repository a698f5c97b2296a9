import type { FeedbackKind } from "../projections/feedback.js";
import { at, listAt, text, textAt } from "./fields.js";
import type { Report } from "./provider.js";

const TRANSPORT: readonly FeedbackKind[] = ["sent", "delivered", "delayed", "failed", "bounced"];

/** A table from a provider's words, in which `constructor` and the like find nothing. */
export function table<Value>(entries: Record<string, Value>): (word: string | undefined) => Value | undefined {
  const map = new Map<string | undefined, Value>(Object.entries(entries));
  return (word) => map.get(word);
}

/** The bare addresses among `Name <address>` and plain ones. */
export function addresses(values: readonly unknown[]): string[] {
  return values.flatMap(
    (value) =>
      text(value)
        ?.replace(/^.*<|>\s*$/gs, "")
        .trim() ?? [],
  );
}

/** For an event that lists a message's recipients without saying whom it is about: none of several gets the blame. */
export function forRecipients(report: Report, recipients: readonly string[]): Report[] {
  if (recipients.length <= 1) return [{ ...report, recipient: recipients[0] }];
  if (!TRANSPORT.includes(report.kind)) return [report];
  const bounce = report.bounce === "address" ? "undetermined" : report.bounce;
  return recipients.map((recipient) => ({ ...report, bounce, recipient }));
}

/** Our `op_id` among a message's tags, which come as an object or as a list of names and values. */
export function operationTag(tags: unknown): string | undefined {
  if (Array.isArray(tags))
    return textAt(
      tags.find((tag) => at(tag, "name") === "op_id"),
      "value",
    );
  return text(listAt(tags, "op_id")[0]);
}

/** On a shared mail account, inbound mail belongs to the tenant whose address, or `@domain`, it was sent to. */
export function mailboxes(recipients: readonly unknown[]): string[] {
  return addresses(recipients).flatMap((address) => [address, address.slice(address.lastIndexOf("@"))]);
}
