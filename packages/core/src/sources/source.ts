import type { Secrets } from "../config/secrets.js";
import type { Feedback } from "../projections/feedback.js";

/** One HTTP request from a provider. */
export interface Delivery {
  method: string;
  /** The path and query, as requested. */
  url: string;
  /** By lower-case name. */
  headers: Readonly<Record<string, string | string[] | undefined>>;
  /** The bytes, inflated if they came compressed. */
  body: Buffer;
  /** Unix milliseconds. */
  receivedAt: number;
}

/** Why a delivery is not authentic. `stale` says that the signature was right, and its time was not. */
export interface Refusal {
  cause: "unsigned" | "malformed" | "mismatch" | "stale";
  /** Shown to the sender and to operators, so it holds nothing secret and nothing of the body. */
  detail: string;
}

/** A 200 in the form that a provider expects. */
export interface Answer {
  headers?: Record<string, string>;
  body?: string;
}

/** A delivery on its way out, for `oncepost trigger` and for tests. */
export interface Draft {
  url: string;
  headers: Record<string, string>;
  body: Buffer;
  /** The event's id and type, for providers that send them in headers. */
  id: string;
  type: string;
  /** When it is signed, in Unix milliseconds. */
  time: number;
}

/** How a provider proves that a delivery is its own. */
export interface Scheme {
  /** `bytes`: the body as it stands, unparsed. `url`: our URL too, so a delivery is valid at no other. */
  readonly signs?: "bytes" | "url";
  /** Throws when the text cannot be a secret of this scheme. */
  checkSecret?(secret: string): void;
  /** Undefined when the delivery is authentic under this secret. Throws when that cannot be told now. */
  verify(delivery: Delivery, secret: string): Refusal | undefined | Promise<Refusal | undefined>;
  /** Signs as the provider would. Where it signs with a private key, that key is the secret. */
  sign?(draft: Draft, secret: string): Draft;
}

/** The parts of a provider's protocol that are not events. */
export interface Protocol {
  /** Methods that carry events, besides POST. */
  readonly methods?: readonly string[];
  /** What the provider wants to hear once its events are stored. */
  readonly acknowledgement?: Answer;
  /** Brings a body into a form that `verify` and `read` can take. */
  prepare?(delivery: Delivery): Promise<Delivery>;
  /** Answers a handshake that comes unsigned. */
  greet?(delivery: Delivery, secrets: readonly string[]): Answer | undefined;
  /** Answers a verified handshake. */
  handshake?(delivery: Delivery): Answer | undefined | Promise<Answer | undefined>;
}

/** One event, as a source reads it from a delivery. */
export interface SourceEvent {
  /** The provider's documented event id. */
  id: string;
  type: string;
  /** What the event is about. The Kafka key, and the unit of ordering. */
  resource: string;
  /** When it happened by the provider's clock, in Unix milliseconds, if the provider says. */
  time: number | undefined;
  /** The provider's schema version. */
  version: string | undefined;
  /** The event as UTF-8 JSON, which rules see. */
  payload: Buffer;
  /** Where the id is not signed: a digest of what is. A second event with the same fingerprint is a duplicate. */
  fingerprint: string | undefined;
  /** Set when the event is about mail that was sent. It may be empty, for a type that no projection reads. */
  feedback: Feedback[] | undefined;
  /** On a shared source: the names by which the event's account may be known, best first. */
  accounts: readonly string[];
}

/** Authentic bytes that are not an event. They become a dead letter. */
export interface Unreadable {
  cause: string;
  payload: Buffer;
}

export interface Reading {
  events: (SourceEvent | Unreadable)[];
  /** The delivery's bytes, where they are to be kept and no payload equals them. */
  original: Buffer | undefined;
}

/** One provider's endpoint: its signature scheme, and how to read id, type, time and resource. */
export interface Source<Payload = unknown> extends Scheme, Protocol {
  readonly provider: string;
  /** For its shared URL, or else for the one tenant that has no secrets of its own for this source. */
  readonly secret: Secrets | undefined;
  /** Served at `/hooks/{source}` for all tenants, each event's tenant being found from its account. */
  readonly shared: boolean;
  /** Whether events of this type are feedback, which triggers no rule unless the rule opts in. */
  isFeedback(type: string): boolean;
  /** Checks a stored payload against the user's schema, if there is one. Throws an error that names the field. */
  check(payload: unknown): Payload;
  /** Splits a verified delivery into events. It never throws. `wire` is the body before `prepare`. */
  read(delivery: Delivery, wire?: Buffer): Reading;
  /** The delivery as the provider would send it, but for its signature. */
  frame(draft: Draft): Draft;
  /** A body such as the provider sends for this type. */
  sample(event: Pick<Draft, "id" | "type" | "time">): unknown;
}
