import { mailboxOf, normalizeAddress } from "./address.js";
import { headerOf, type InboundMail } from "./inbound.js";

/** The signs of mail that no person wrote (RFC 3834, and what mail servers do in practice): header, value, reason. */
const AUTOMATIC: readonly [string, RegExp, string][] = [
  ["auto-submitted", /^(?![ \t]*no[ \t]*(?:;|$))[ \t]*\S/im, "it is automatic mail (Auto-Submitted)"],
  ["return-path", /^\s*(?:<\s*>)?\s*$/, "it is a bounce (empty Return-Path)"],
  ["content-type", /\bmultipart\/report/i, "it is a delivery report"],
  ["precedence", /\b(?:bulk|list|junk|auto_reply)\b/i, "it is bulk mail (Precedence)"],
  ["list-id", /^/, "it came from a mailing list (List-Id)"],
  ["list-unsubscribe", /^/, "it came from a mailing list (List-Unsubscribe)"],
  ["x-auto-response-suppress", /\b(?:all|autoreply|oof)\b/i, "it asks for no answer (X-Auto-Response-Suppress)"],
  ["x-autoreply", /^/, "it is automatic mail (X-Autoreply)"],
  ["x-autorespond", /^/, "it is automatic mail (X-Autorespond)"],
];

const ROBOT =
  /^(?:mailer-daemon|postmaster|(?:.*[-_.])?(?:no|do[-_.]?not)[-_.]?reply(?:[-_.].*)?|owner-.*|.*-request)@/;

/** Why this mail must get no answer, if it is automatic. */
export function automaticMail(mail: InboundMail): string | undefined {
  const found = AUTOMATIC.find(([header, pattern]) => {
    const value = headerOf(mail, header);
    return value !== undefined && pattern.test(value.replace(/\([^()]*\)/g, ""));
  });
  return found && `loop guard: ${found[2]}`;
}

/** Why a stranger's address must get no mail, if it is one of ours or a robot's. */
export function loopingAddress(address: string, ours: readonly (string | undefined)[]): string | undefined {
  const mailbox = mailboxOf(address);
  if (ours.some((own) => own && mailboxOf(own) === mailbox)) return "loop guard: the address is one of our own";
  return ROBOT.test(mailbox) ? "loop guard: the address belongs to a robot" : undefined;
}

const allowLists = new WeakMap<readonly string[], Set<string>>();

export function notAllowed(address: string, list: readonly string[] | undefined): string | undefined {
  if (!list) return undefined;
  const allowed = allowLists.get(list) ?? new Set(list.map(normalizeEntry));
  allowLists.set(list, allowed);
  const normal = normalizeAddress(address);
  if (allowed.has(normal) || allowed.has(normal.slice(normal.lastIndexOf("@")))) return undefined;
  return "the recipient is not on the allow-list (allowRecipients)";
}

function normalizeEntry(entry: string): string {
  return entry.trim().startsWith("@") ? normalizeAddress(`x${entry.trim()}`).slice(1) : normalizeAddress(entry);
}
