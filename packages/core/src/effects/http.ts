import { ConfigError, describeError } from "../config/error.js";
import type { Secret } from "../config/secrets.js";
import { checkNames } from "../config/shape.js";
import type { Duration } from "../duration.js";
import type { KeyPart } from "../identity.js";
import { stringifyJson } from "../json.js";
import type { Event, Untyped } from "../rules/rule.js";
import { STEP_OPTIONS, type Rendering, type Step, type StepOptions } from "../rules/step.js";
import type { Tenant } from "../tenant.js";
import type { AccountOptions } from "./account.js";
import { Endpoint } from "./endpoint.js";
import type { HttpRequest } from "./frozen.js";
import type { Verdict } from "./replies.js";

/** What follows the step's `url`. Every value is encoded, so none can change the host or leave the path. */
export interface HttpTarget {
  /** One path segment each. */
  path?: readonly KeyPart[];
  query?: Record<string, KeyPart | boolean | null | undefined>;
}

export interface HttpContext {
  /** The same in every attempt. Put it in the request, for `lookUp` to search by. */
  operationId: string;
  /** The results of earlier steps, by step name. */
  steps: Record<string, Untyped>;
  tenant: Tenant;
}

export interface HttpSearch {
  operationId: string;
  /** The JSON body that was sent. */
  body: Untyped;
  tenant: Tenant;
  signal: AbortSignal;
  /** A GET under the step's `url`, with its headers. Gives the parsed reply, or undefined for a 404. */
  get(target: HttpTarget): Promise<Untyped>;
}

type Headers = Record<string, string | Secret>;

export interface HttpOptions<Rec = Untyped, Payload = Untyped> extends StepOptions<Rec, Payload>, AccountOptions {
  /** Fixed by the config or the tenant, never by an event or a record. */
  url: string | Secret | ((tenant: Tenant) => string | undefined);
  /** `POST` by default. */
  method?: "POST" | "PUT" | "PATCH" | "DELETE";
  /** Added at each call and never stored, so credentials belong here. */
  headers?: Headers | ((tenant: Tenant) => Headers);
  /** `body` is sent as JSON. */
  request?(record: Rec, event: Event<Payload>, context: HttpContext): HttpTarget & { body?: unknown };
  /** Says that the system honours a key in this header, `Idempotency-Key` by default, for at least `window`. */
  idempotencyKey?: { window: Duration; header?: string };
  /** Finds what a call made when its reply was lost. What it gives is the step's result. Nothing proves nothing. */
  lookUp?(search: HttpSearch): Promise<unknown>;
  /** What this system means by a status, where that differs from the usual. */
  replies?: Record<number, Exclude<Verdict, "suppress">>;
}

const OPTIONS: (keyof HttpOptions)[] = [
  ...STEP_OPTIONS,
  "url",
  "method",
  "headers",
  "request",
  "idempotencyKey",
  "lookUp",
  "replies",
  "perSecond",
  "concurrency",
  "timeout",
  "account",
];

/** Never matches. See `email`. */
export function http<Rec>(options: never, unused: never): (record: Rec) => never;
/** A step that calls another system once. Its parsed reply is `steps.NAME` to the steps after it. */
export function http<Rec = Untyped, Payload = Untyped>(options: HttpOptions<Rec, Payload>): Step<Rec, Payload>;
export function http(options: HttpOptions): Step | ((record: unknown) => never) {
  const { name = "http", after, at, expires } = options;
  const endpoints = new WeakMap<Tenant, Endpoint>();
  function effect(tenant: Tenant): Endpoint {
    const endpoint = endpoints.get(tenant) ?? new Endpoint(name, options, tenant);
    endpoints.set(tenant, endpoint);
    return endpoint;
  }
  return {
    kind: "http",
    name,
    after,
    at,
    expires,
    check(_, rule) {
      try {
        check(name, options);
      } catch (error) {
        throw new ConfigError(`In the rule "${rule.name}": ${describeError(error)}`);
      }
    },
    targets: () => [{ id: "" }],
    guard: () => undefined,
    render: (rendering) => ({ message: render(options, effect(rendering.tenant), rendering) }),
    effect,
  };
}

function check(name: string, options: HttpOptions): void {
  const { url, headers, method = "POST" } = options;
  checkNames(`The step "${name}"`, OPTIONS, options);
  if (!["POST", "PUT", "PATCH", "DELETE"].includes(method)) throw new Error(`${method} is not a method that writes.`);
  if (!url) throw new Error(`The step "${name}" needs a \`url\`.`);
  // A secret or a tenant's value is read when it is first used.
  if (typeof url !== "string" || typeof headers === "function") return;
  new Endpoint(name, options, { name: "", from: undefined, mailers: {}, settings: {} }).locate({});
}

function render(options: HttpOptions, endpoint: Endpoint, rendering: Rendering): HttpRequest {
  const { record, event, operationId, steps, tenant } = rendering;
  const { body, ...target } = options.request?.(record, event, { operationId, steps, tenant }) ?? {};
  const method = options.method ?? "POST";
  return {
    operationId,
    method,
    ...endpoint.locate(target),
    body: body === undefined ? undefined : stringifyJson(body),
  };
}
