import type { Feedback } from "../projections/feedback.js";

/** What one call to a provider came to. Email and HTTP calls share it. */
export type Outcome =
  /** One provider's id for each operation, in order. `result` is what a later step sees. */
  | { kind: "accepted"; ids: (string | null)[]; result?: unknown }
  /** Surely not accepted, and temporary. Being `limited` by the provider's rate spends no attempts. */
  | { kind: "retry"; reason: string; afterMs?: number; limited?: boolean }
  /** Surely not accepted, and this request is at fault. `suppress`: the provider will not mail this address. */
  | { kind: "fail"; reason: string; suppress?: boolean }
  /** Surely not accepted, and the account, key, domain or quota is at fault. */
  | { kind: "pause"; reason: string; afterMs?: number }
  /** May have been accepted. */
  | { kind: "unknown"; reason: string; afterMs?: number };

/** What the provider's headers said of its rate limit. */
export interface RateHint {
  /** Requests allowed in each window of `windowMs`. */
  limit: number;
  windowMs: number;
  remaining?: number;
  resetMs?: number;
}

export interface Reply {
  outcome: Outcome;
  /** The provider's status and the start of its body, for operators. Absent when it never answered. */
  answer?: string;
  rate?: RateHint;
}

/** A request as it is stored before the call. It holds no credentials. */
export interface Frozen {
  /** How to read `body` back, to show it or erase from it. */
  format: string;
  body: string;
}

export interface Call extends Frozen {
  idempotencyKey: string;
  operationIds: readonly string[];
  /** Aborts at the effect's `timeoutMs`, or at shutdown. */
  signal: AbortSignal;
}

export interface LookUp extends Frozen {
  /** Those of the request's operations that are still unknown. */
  operationIds: readonly string[];
  /** When the first attempt began. */
  since: Date;
  signal: AbortSignal;
  /** Await this before each request: look-ups share the account's rate limit. */
  pace(): Promise<void>;
  /** Passes on what an answer said of that limit. */
  learn?(rate: RateHint): void;
}

/** An operation that a look-up found at the provider. */
export interface Found {
  operationId: string;
  providerId: string | null;
  result?: unknown;
}

export interface Limits {
  /** Requests a second. Without it, the rate is learned from the provider's replies. */
  perSecond?: number;
  /** Calls in flight at once. */
  concurrency: number;
}

/** One account at one provider, through which messages go out. It never retries by itself. */
export interface Effect<Message> {
  readonly provider: string;
  readonly limits: Limits;
  readonly timeoutMs: number;
  /** How long the provider honours an idempotency key, margin taken off. 0 when it has none. */
  readonly keyWindowMs: number;
  /** How many messages it takes whole under one key. 1 when it has no such endpoint. */
  readonly batchSize: number;
  /** A digest that names the account: limits and idempotency keys belong to it. Throws on an empty credential. */
  account(): string;
  /** Whether this message may share a request with others. */
  batchable?(message: Message): boolean;
  freeze(messages: readonly Message[]): Frozen;
  /** Makes one call. A throw counts as `unknown`. */
  send(call: Call): Promise<Reply>;
  /** Finds operations whose reply was lost. Finding nothing proves nothing. */
  lookUp?(request: LookUp): Promise<Found[]>;
  /** Asks what became of an accepted message whose feedback never came. */
  status?(providerId: string, signal: AbortSignal): Promise<Feedback[]>;
  /** Tries the credentials without sending, for `oncepost doctor`. Throws with the cause. */
  probe?(signal: AbortSignal): Promise<void>;
}
