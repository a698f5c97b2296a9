import { domainToASCII } from "node:url";
import { digest } from "../identity.js";
import type { Address } from "./mail.js";

/** Nearly every address: bare, and all ASCII. */
const PLAIN = /^[\w.!#$%&'*+/=?^`{|}~-]{1,64}@(?:[a-z\d][a-z\d-]*\.)*[a-z\d][a-z\d-]*$/i;
const LOCAL_PART = /^(?:[^\s\p{C}"(),:;<>@[\\\]]{1,64}|"[\w .!#$%&'*+/=?^`{|}~-]{1,62}")$/u;
const ASCII_DOMAIN = /^(?:[a-z\d][a-z\d-]*\.)*[a-z\d][a-z\d-]*$/;
const NAMED = /^(?:"((?:[^"\\]|\\.)*)"\s*|([^<>]*))<([^<>]*)>$/s;
const COMMENTED = /^([^\s()<>]+)\s*\(([^()]*)\)$/;
/** Zero-width and direction marks, which come along when an address is copied from a page. */
const INVISIBLE = /[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]/g;
/** An encoded word, which mail software would decode into something else. */
const ENCODED_WORD = /=\?.*\?=/;
const LONGEST_ADDRESS = 254;
const LONGEST_TEXT = 1000;

/** Reads `a@b.example` or `Name <a@b.example>`. The error never quotes the text, since it may be logged. */
export function parseAddress(text: string): Address {
  if (typeof text !== "string") throw notAnAddress(text == null ? "it is missing" : `it is of type ${typeof text}`);
  if (isPlain(text)) return { address: text };
  if (text.length > LONGEST_TEXT) throw notAnAddress("it is too long");

  const whole = text.trim();
  if (!whole) throw notAnAddress("it is empty");
  if (/\p{Cc}/u.test(whole.replaceAll("\t", " "))) throw notAnAddress("it holds a line break or control character");

  const { name, mailbox } = splitName(whole);
  const address = checkMailbox(mailbox);
  return name ? { address, name } : { address };
}

/** One spelling for every way to write an address. Text that is no address is only trimmed and put in lower case. */
export function normalizeAddress(address: string): string {
  if (isPlain(address)) return address.toLowerCase();
  let bare: string;
  try {
    bare = asciiAddress(parseAddress(address).address);
  } catch {
    bare = address.trim();
  }
  // Quotes around a local part that needs none name the same mailbox.
  return bare
    .replace(/^"([^" ]+)"@/, "$1@")
    .toLowerCase()
    .normalize("NFC");
}

/** What is stored in place of an address, wherever only equality matters. */
export function addressHash(installation: string, address: string): string {
  return digest(installation, normalizeAddress(address));
}

/** Where an address most likely delivers: `help+anything@` at `help@`. For guards, which may err on the safe side. */
export function mailboxOf(address: string): string {
  const [local = "", domain] = normalizeAddress(address).split("@");
  const untagged = local.replace(/\+.*/, "");
  const gmail = domain === "gmail.com" || domain === "googlemail.com";
  return gmail ? `${untagged.replaceAll(".", "")}@gmail.com` : `${untagged}@${domain}`;
}

/** The address with its domain in punycode, as mail servers and most APIs want it. */
export function asciiAddress(address: string): string {
  if (isPlain(address)) return address;
  const at = address.lastIndexOf("@");
  return `${address.slice(0, at)}@${domainToASCII(address.slice(at + 1))}`;
}

function isPlain(text: string): boolean {
  return text.length <= LONGEST_ADDRESS && PLAIN.test(text) && !text.includes("=?");
}

function splitName(text: string): { name?: string; mailbox: string } {
  const named = NAMED.exec(text);
  if (!named) {
    const commented = COMMENTED.exec(text);
    return { name: commented?.[2]?.trim(), mailbox: commented?.[1] ?? text };
  }
  const [, quoted, bare = "", mailbox = ""] = named;
  if (bare.includes("@") && bare.trim() !== mailbox.trim()) throw notAnAddress("it holds more than one address");
  return { name: (quoted?.replace(/\\(.)/gs, "$1") ?? bare).trim(), mailbox };
}

function checkMailbox(mailbox: string): string {
  const address = mailbox
    .replace(INVISIBLE, "")
    .trim()
    .replace(/^mailto:/i, "")
    .replace(/\.$/, "")
    .normalize("NFC");
  const [local = "", domain, ...more] = address.split("@");
  if (domain === undefined) throw notAnAddress('it has no "@"');
  if (more.length > 0) throw notAnAddress("it holds more than one address");
  if (!LOCAL_PART.test(local) || ENCODED_WORD.test(local)) throw notAnAddress('the part before the "@" is not valid');
  // domainToASCII reads a URL's host, so it would decode a "%" and stop at a "/".
  if (/[\s%/\\?#:]/.test(domain) || !ASCII_DOMAIN.test(domainToASCII(domain))) {
    throw notAnAddress("its domain is not valid");
  }
  if (address.length > LONGEST_ADDRESS) throw notAnAddress("it is too long");
  return address;
}

function notAnAddress(why: string): Error {
  return new Error(`Not an email address: ${why}.`);
}
