import type { Secrets } from "../config/secrets.js";
import type { Feedback } from "../projections/feedback.js";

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
}

/** One provider's endpoint: its signature scheme, and how to read id, type, time and resource. */
export interface Source<Payload = unknown> {
  readonly provider: string;
  /** Used for every tenant that has no secrets of its own for this source. */
  readonly secret: Secrets | undefined;
  /** Whether events of this type are feedback, which triggers no rule unless the rule opts in. */
  isFeedback(type: string): boolean;
  /** Checks a stored payload against the user's schema, if there is one. Throws an error that names the field. */
  check(payload: unknown): Payload;
}
