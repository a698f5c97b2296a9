import type { BounceClass } from "../projections/feedback.js";

/** Enhanced status codes (RFC 3463), most specific first. */
const STATUSES: readonly [RegExp, BounceClass][] = [
  [/^4\./, "soft"],
  [/^5\.1\.(1|2|3|6|10)$/, "address"],
  // The sender's address, the message's size or content, or the receiver's policy.
  [/^5\.(1\.[78]|2\.3|3\.4|[67]\.\d+)$/, "policy"],
  // A full mailbox or disk, or a message that ran out of time.
  [/^5\.(2\.2|3\.1|4\.7)$/, "soft"],
];

/** What servers write when their status code says little. */
const PHRASES: readonly [RegExp, BounceClass][] = [
  [/mailbox (is )?full|over ?quota|quota exceeded|out of storage|try again later|receiving mail at a rate/, "soft"],
  [
    /spam|block(ed|list)|blacklist|polic(y|ies)|dmarc|\bspf\b|dkim|sender (address|verify)|(?<!your )reputation/,
    "policy",
  ],
  [
    /(unknown|invalid|no such) (user|recipient|mailbox)|user unknown|not exist|doesn't have an? .{0,20}account/,
    "address",
  ],
  [/access denied|relay(ing)? (access )?(denied|not permitted)/, "policy"],
];

/**
 * Providers call many refusals permanent that say nothing against the address, and an address that is wrongly
 * suppressed gets no more receipts. So the receiving server's own words can overrule a provider's `address`.
 */
export function classifyBounce(verdict: BounceClass, ...evidence: (string | undefined)[]): BounceClass {
  // Addresses and links could hold any of the phrases.
  const words = evidence.join(" ").slice(0, 2000).toLowerCase().split(/\s+/);
  const said = words.filter((word) => !/@|:\/\//.test(word)).join(" ");
  const statuses = said.match(/(?<![\d.])[45]\.\d\.\d{1,3}(?!\.?\d)/g) ?? [];
  const found =
    STATUSES.find(([pattern]) => statuses.some((status) => pattern.test(status))) ??
    PHRASES.find(([pattern]) => pattern.test(said));
  if (!found) return verdict;
  return found[1] === "address" && verdict !== "address" && verdict !== "undetermined" ? verdict : found[1];
}

/** The verdict in Amazon's words, which Resend passes on. */
export function amazonVerdict(type: string | undefined, subtype: string | undefined): BounceClass {
  if (/ContentRejected|AttachmentRejected|MessageTooLarge|UnsubscribedRecipient/i.test(subtype ?? "")) return "policy";
  if (/MailboxFull/i.test(subtype ?? "") || /^(transient|temporary|soft)$/i.test(type ?? "")) return "soft";
  return /^(permanent|hard)$/i.test(type ?? "") ? "address" : "undetermined";
}

/** The provider did not try, because the address is on its own list. */
export function isAmazonSuppression(subtype: string | undefined): boolean {
  return subtype === "Suppressed" || subtype === "OnAccountSuppressionList";
}
