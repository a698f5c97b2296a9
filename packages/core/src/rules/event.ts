import { parseJson } from "../json.js";
import type { About } from "../projections/feedback.js";
import type { Source } from "../sources/source.js";
import type { Event, Untyped } from "./rule.js";

/** An event as it is stored. */
export interface StoredEvent {
  /** The digest of its identity. */
  id: string;
  tenant: string;
  source: string;
  providerId: string;
  type: string;
  resource: string;
  /** Unix milliseconds. */
  occurredAt: number;
  late: boolean;
  isFeedback: boolean;
  /** Set on feedback that matches an operation. */
  about?: About | null;
  /** Null once purged. */
  payload: Buffer | null;
  /** A W3C traceparent, where an OpenTelemetry SDK was loaded. */
  trace?: string | null;
}

/** Only the payload that was read last stays parsed. Parsing again costs less than carrying a batch's through collections. */
const last: { event?: RuleEvent; payload?: unknown } = {};

/** Shows a stored event to rules. The payload is parsed only if something reads it. */
export class RuleEvent implements Event {
  readonly tenant: string;
  readonly source: string;
  readonly id: string;
  readonly type: string;
  readonly resource: string;
  readonly time: Date;
  readonly late: boolean;
  readonly feedback: About | undefined;
  readonly #bytes: Buffer | null;
  readonly #source: Source | undefined;
  readonly #onRead: (() => void) | undefined;

  constructor(stored: StoredEvent, source: Source | undefined, onRead?: () => void) {
    this.tenant = stored.tenant;
    this.source = stored.source;
    this.id = stored.providerId;
    this.type = stored.type;
    this.resource = stored.resource;
    this.time = new Date(stored.occurredAt);
    this.late = stored.late;
    this.feedback = stored.about ?? undefined;
    this.#bytes = stored.payload;
    this.#source = source;
    this.#onRead = onRead;
  }

  get payload(): Untyped {
    if (last.event === this) return last.payload;
    this.#onRead?.();
    if (!this.#bytes) throw new Error("the event's payload has been purged");
    const parsed = parseJson(this.#bytes.toString());
    last.payload = this.#source ? this.#source.check(parsed) : parsed;
    last.event = this;
    return last.payload;
  }

  get data(): Untyped {
    return this.payload?.data;
  }
}
