import type { Duration } from "../duration.js";
import type { KeyPart } from "../identity.js";
import type { About } from "../projections/feedback.js";
import type { RecordOf } from "./records.js";
import type { Step } from "./step.js";

/** JSON whose shape nobody has declared. Give the source a `schema` to have it typed. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- rules read untyped payloads with plain dots
export type Untyped = any;

/** An event, as rules and templates see it. */
export interface Event<Payload = Untyped> {
  readonly tenant: string;
  readonly source: string;
  /** The provider's event id. */
  readonly id: string;
  readonly type: string;
  readonly resource: string;
  /** When it happened, or when it arrived if the provider does not say. */
  readonly time: Date;
  /** A newer event of the same resource came first. */
  readonly late: boolean;
  /** On feedback: what it says, and which mail and record it is about. */
  readonly feedback?: About | undefined;
  readonly payload: Payload;
  /** Short for `payload.data`, where most providers put the subject. */
  readonly data: unknown extends Payload ? Payload : Payload extends { data: infer Data } ? Data : undefined;
}

export interface Objection {
  readonly kind: "wait" | "skip";
  readonly reason: string;
}

/** Not yet: ask again, for the rule's grace period. */
export function wait(reason: string): Objection {
  return { kind: "wait", reason };
}

/** Not for this event. The reason is stored for operators. */
export function skip(reason: string): Objection {
  return { kind: "skip", reason };
}

export interface RuleOptions<Rec, SourceName extends string = string, Payload = Untyped> {
  /** Permanent: it is part of every operation's identity. */
  name: string;
  /** After a rename, the name that the rule first had. Its operations stay stored under that name. */
  formerly?: string;
  /** Event types by source name. A type may end in `*`. `oncepost` is the source of look-ups and unsubscribe links. */
  on: { [Name in SourceName]?: readonly string[] };
  record?: RecordOf<Rec, Payload>;
  /** Asked when the event arrives, and again just before sending. */
  when?(record: Rec, event: Event<Payload>): boolean | Objection;
  /** The business fact. Make it of what never changes, so never of an address. */
  key(record: Rec, event: Event<Payload>): readonly KeyPart[];
  send: Step<Rec, Payload> | readonly Step<Rec, Payload>[];
  /** How long a missing record, or `wait`, is retried. 15 minutes by default. */
  grace?: Duration;
  /** Mail of a category that the config lists as optional can be unsubscribed from. */
  category?: string;
  /** Lets feedback trigger this rule. Feedback about this rule's own mail then triggers nothing. */
  feedback?: boolean;
  /** Decide and record, but send nothing and use no keys. */
  shadow?: boolean;
  /** Events that happened before this time are skipped. */
  start?: Date;
}

export interface Rule<SourceName extends string = string> extends RuleOptions<Untyped, SourceName> {
  /** The permanent name, under which decisions and operations are stored. */
  readonly id: string;
  readonly steps: readonly Step[];
}

export function rule<Rec = undefined, SourceName extends string = string>(
  options: RuleOptions<Rec, SourceName>,
): Rule<SourceName> {
  const steps: Step[] = [];
  for (const step of [options.send ?? []].flat()) {
    // Only a call has a result to wait for, so emails do not hold each other up.
    const after = step.after ?? steps.findLast((earlier) => earlier.kind === "http")?.name;
    steps.push({ ...step, after });
  }
  return { ...options, id: options.formerly ?? options.name, steps };
}

type PayloadOf<S> = S extends { check(payload: unknown): infer P } ? (unknown extends P ? Untyped : P) : Untyped;

/** `rule`, with source names completed and payloads typed by the sources' schemas. */
export function rulesFor<Sources extends object>(): <
  Rec = undefined,
  Name extends (keyof Sources & string) | "oncepost" = never,
>(
  options: RuleOptions<Rec, Name, PayloadOf<Sources[Name & keyof Sources]>>,
) => Rule<Name> {
  return rule;
}

export function listens(rule: Rule, source: string, type: string): boolean {
  const types = Object.hasOwn(rule.on, source) ? rule.on[source] : undefined;
  return types?.some((one) => one === type || (one.endsWith("*") && type.startsWith(one.slice(0, -1)))) ?? false;
}
