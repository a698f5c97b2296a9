import { describeError } from "../config/error.js";
import { milliseconds, type Duration } from "../duration.js";
import type { Event, Untyped } from "../rules/rule.js";
import type { Target } from "../rules/step.js";
import { parseAddress } from "./address.js";
import type { InboundMail } from "./inbound.js";
import type { Address } from "./mail.js";

export interface Recipient {
  address: string;
  name?: string | null;
  locale?: string | null;
  timeZone?: string | null;
}

/** One of several. The id stays the same when the address changes, so a corrected address gets no second mail. */
export interface ListedRecipient extends Recipient {
  id: string | number | bigint;
}

/** Null, or an empty list, means that there is nobody to mail. */
export type Recipients = string | Recipient | readonly ListedRecipient[] | null;

export interface CapOptions {
  /** The most such mail that one address gets. 10 a day by default. */
  cap?: { count: number; per: Duration };
}

/** An address that a stranger chose. Mail to it is capped and passes the loop guards. */
export interface StrangersAddress {
  readonly cap: { count: number; windowMs: number };
  readonly address: (record: Untyped, event: Event) => string | Recipient | null | undefined;
  /** The mail that this one answers. */
  readonly answers?: (record: Untyped) => InboundMail;
}

/** Mails an address from the event, or from a record that strangers wrote. */
export function addressFromEvent(
  address: (event: Event, record: Untyped) => string | Recipient | null | undefined,
  options: CapOptions = {},
): StrangersAddress {
  return { cap: capOf(options), address: (record, event) => address(event, record) };
}

/** Answers the sender of the rule's record, an inbound mail, in its thread. Automatic mail gets no answer. */
export function replyToSender(options: CapOptions = {}): StrangersAddress {
  return { cap: capOf(options), address: (mail) => mail.from, answers: (mail) => mail };
}

function capOf({ cap = { count: 10, per: "1d" } }: CapOptions): StrangersAddress["cap"] {
  return { count: cap.count, windowMs: milliseconds(cap.per) };
}

export function toTargets(recipients: Recipients): Target[] {
  if (recipients === null) return [];
  if (!isList(recipients)) return [toTarget("", recipients)];

  const targets = recipients.map((recipient) => {
    const id = recipient?.id ?? "";
    if (id === "") throw new Error("Each of several recipients needs a stable id: give { id, address }.");
    try {
      return toTarget(String(id), recipient);
    } catch (error) {
      return { id: String(id), fault: describeError(error) };
    }
  });
  if (new Set(targets.map((target) => target.id)).size < targets.length) {
    throw new Error("Two recipients have the same id.");
  }
  return targets;
}

export function toTarget(id: string, recipient: string | Recipient): Target {
  const { address, name } = toAddress(recipient);
  if (typeof recipient === "string") return { id, address, name };
  return { id, address, name, locale: recipient.locale ?? undefined, timeZone: recipient.timeZone ?? undefined };
}

export function toAddress(value: string | Recipient): Address {
  if (typeof value !== "object" || value === null) return parseAddress(value);
  const parsed = parseAddress(value.address);
  return value.name ? { address: parsed.address, name: String(value.name) } : parsed;
}

function isList(recipients: Recipients): recipients is readonly ListedRecipient[] {
  return Array.isArray(recipients);
}
