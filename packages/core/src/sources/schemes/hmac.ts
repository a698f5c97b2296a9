import { createHmac, getHashes } from "node:crypto";
import { ConfigError } from "../../config/error.js";
import { milliseconds, type Duration } from "../../duration.js";
import { header, seconds } from "../fields.js";
import type { Delivery, Draft, Refusal, Scheme } from "../source.js";
import { checkAge, entries, malformed, MISMATCH, missing, same } from "./checks.js";

/** A captured `{id}.{timestamp}.{body}` could be cut again, with the tail of its body as a delivery of its own. */
const HOLDS_A_TIME = /\.\d{10,13}\./;

/** A header's name, or its several spellings. The first is the one to send. */
type HeaderNames = string | readonly string[];

/** Where a signature travels, and what it covers. */
export interface Layout {
  header: HeaderNames;
  /** What comes before each signature in the header, such as `sha256=` or `v1=`. */
  prefix?: string;
  /** The signed string, made of `{body}`, `{timestamp}`, `{id}` and literal text. `{body}` by default. */
  signed?: string;
  /** Where the signed time is: in its own header, or after a prefix such as `t=` in the signature's. */
  timestamp?: { header: HeaderNames } | { prefix: string; separator?: string };
  /** The header that `{id}` stands for. */
  idHeader?: HeaderNames;
  /** How far the signed time may be from this machine's clock. 5 minutes by default. */
  tolerance?: Duration;
}

export interface Hmac {
  /** `sha256` by default. */
  digest?: string;
  /** `hex` by default. */
  encoding?: "hex" | "base64" | "base64url";
  /** Makes the key from the secret's text, which is itself the key by default. Throws when it is not one. */
  key?(secret: string): Buffer;
}

/** The signed string in pieces, so that the body is not copied. */
export type Message = readonly (string | Buffer)[];

export interface Algorithm {
  checkSecret?(secret: string): void;
  sign(message: Message, secret: string): string;
  matches(message: Message, signatures: readonly string[], secret: string): boolean;
}

export function hmacScheme(options: Layout & Hmac): Required<Scheme> {
  return headerScheme(options, hmacAlgorithm(options));
}

export function hmacAlgorithm({ digest = "sha256", encoding = "hex", key }: Hmac): Algorithm {
  if (!getHashes().includes(digest)) throw new ConfigError(`"${digest}" is not a digest. Try "sha256".`);
  const sign = (message: Message, secret: string): string => {
    const hmac = createHmac(digest, key?.(secret) ?? secret);
    for (const piece of message) hmac.update(piece);
    return hmac.digest(encoding);
  };
  return {
    checkSecret: key,
    sign,
    matches(message, signatures, secret) {
      const expected = sign(message, secret);
      return signatures.some((given) => same(expected, encoding === "hex" ? given.toLowerCase() : given));
    },
  };
}

/** A scheme whose signature travels in a header, whatever makes it. */
export function headerScheme(layout: Layout, algorithm: Algorithm): Required<Scheme> {
  const { prefix = "", timestamp } = layout;
  const signature = headerAt(layout.header);
  const id = layout.idHeader === undefined ? undefined : headerAt(layout.idHeader);
  const ownTime = timestamp && "header" in timestamp ? headerAt(timestamp.header) : undefined;
  const listedTime = timestamp && "prefix" in timestamp ? timestamp : undefined;
  const timesIn = listedTime && entries(listedTime.prefix);
  const signaturesIn = entries(prefix);
  const message = template(layout);
  const toleranceMs = milliseconds(layout.tolerance ?? "5m");

  function verify(delivery: Delivery, secret: string): Refusal | undefined {
    const list = signature.read(delivery);
    if (!list) return missing(`${signature.name} header`);
    const signatures = signaturesIn(list);
    if (signatures.length === 0) return malformed(`the ${signature.name} header has no signature after "${prefix}"`);
    const time = ownTime?.read(delivery) ?? timesIn?.(list)[0] ?? "";
    if (timestamp && !time) return malformed(`the ${(ownTime ?? signature).name} header gives no timestamp`);
    const signedId = id?.read(delivery) ?? "";
    if (id && !signedId) return malformed(`the ${id.name} header is missing`);
    if (HOLDS_A_TIME.test(signedId)) return malformed(`the ${id?.name} header holds a timestamp between dots`);
    if (!algorithm.matches(message(signedId, time, delivery.body), signatures, secret)) return MISMATCH;
    return timestamp && checkAge(time, delivery, toleranceMs);
  }

  function sign(draft: Draft, secret: string): Draft {
    const time = String(seconds(draft.time));
    const lead = listedTime ? `${listedTime.prefix}${time}${listedTime.separator ?? ","}` : "";
    const headers = {
      ...draft.headers,
      ...(id && { [id.name]: draft.id }),
      ...(ownTime && { [ownTime.name]: time }),
      [signature.name]: lead + prefix + algorithm.sign(message(draft.id, time, draft.body), secret),
    };
    return { ...draft, headers };
  }

  return { signs: "bytes", checkSecret: (secret) => void algorithm.checkSecret?.(secret), verify, sign };
}

function headerAt(spellings: HeaderNames): { name: string; read(delivery: Delivery): string | undefined } {
  const names = [spellings].flat().map((name) => name.toLowerCase());
  const name = names[0]!;
  return { name, read: (delivery) => header(delivery, names.find((one) => delivery.headers[one]) ?? name) };
}

function template({
  signed = "{body}",
  timestamp,
  idHeader,
}: Layout): (id: string, time: string, body: Buffer) => Message {
  const wanted = ["{body}", ...(timestamp ? ["{timestamp}"] : []), ...(idHeader ? ["{id}"] : [])];
  const absent = wanted.find((part) => !signed.includes(part));
  if (absent) throw new ConfigError(`The signed string "${signed}" must contain ${absent}, or anyone could change it.`);
  const stray = signed.match(/\{\w+\}/g)?.find((part) => !wanted.includes(part));
  if (stray) throw new ConfigError(`The signed string "${signed}" has ${stray}, but no option says where that is.`);
  const pieces = signed.split(/(\{body\})/).flatMap((piece) => (piece ? [piece.split(/(\{\w+\})/)] : []));
  return (id, time, body) =>
    pieces.map((parts) =>
      parts[1] === "{body}"
        ? body
        : parts.reduce((text, part) => text + (part === "{id}" ? id : part === "{timestamp}" ? time : part)),
    );
}
