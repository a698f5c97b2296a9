import type { Config } from "../config/config.js";
import type { Duration } from "../duration.js";
import type { Effect } from "../effects/effect.js";
import type { Tenant } from "../tenant.js";
import type { Event, Rule, Untyped } from "./rule.js";

/** A length of time after the event, or a moment. */
export type Moment<Rec, Payload> = Duration | ((record: Rec, event: Event<Payload>) => Date);

export interface StepOptions<Rec = Untyped, Payload = Untyped> {
  /** Permanent: it is part of every operation's identity. `email` or `http` by default. */
  name?: string;
  /** The step that must be accepted first. By default the nearest earlier HTTP step. */
  after?: string;
  /** When to send. At once by default. */
  at?: Moment<Rec, Payload>;
  /** When sending has become worthless. */
  expires?: Moment<Rec, Payload>;
}

export const STEP_OPTIONS = ["name", "after", "at", "expires"] as const satisfies (keyof StepOptions)[];

/** Whom one operation of a step is for. An HTTP step has one target, with no address. */
export interface Target {
  /** The stable recipient id. Empty when the step has a single target. */
  id: string;
  address?: string;
  name?: string;
  /** Why there is no address, when the record's is not one. The other targets go ahead. */
  fault?: string;
  locale?: string;
  timeZone?: string;
}

/** What a step may read. */
export interface Subject<Rec = Untyped, Payload = Untyped> {
  config: Config;
  tenant: Tenant;
  rule: Rule;
  event: Event<Payload>;
  record: Rec;
}

export interface Rendering<Rec = Untyped, Payload = Untyped> extends Subject<Rec, Payload> {
  operationId: string;
  target: Target;
  /** The results of the steps before this one, by step name. */
  steps: Record<string, Untyped>;
}

export interface Rendered {
  /** What the step's effect freezes and sends. */
  message: unknown;
  template?: string;
  templateVersion?: string;
}

/** One effect of a rule: an email or an HTTP call. Its methods write nothing. */
export interface Step<Rec = Untyped, Payload = Untyped> extends StepOptions<Rec, Payload> {
  readonly kind: "email" | "http";
  readonly name: string;
  /** The name of the tenant's mailer. Absent on an HTTP step. */
  readonly mailer?: string;
  /** Set when the address is not the tenant's own data: the most such mail that one address gets in a window. */
  readonly cap?: { count: number; windowMs: number };
  /** Throws a ConfigError for a mistake that can be seen without an event, such as a missing template. */
  check(config: Config, rule: Rule): void;
  /** Throws a ConfigError when this tenant lacks what the step needs, its effect aside. */
  checkTenant?(config: Config, tenant: Tenant): void;
  /** Throws when an address is not one. An empty list skips the step. */
  targets(subject: Subject<Rec, Payload>): Target[];
  /** The reason not to send to this target, if a guard has one: a loop, or the allow-list. */
  guard(subject: Subject<Rec, Payload>, target: Target): string | undefined;
  render(rendering: Rendering<Rec, Payload>): Rendered | Promise<Rendered>;
  /** Throws a ConfigError when the tenant has none for this step. */
  effect(tenant: Tenant): Effect<unknown>;
}
