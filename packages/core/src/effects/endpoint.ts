import { ConfigError } from "../config/error.js";
import { reveal } from "../config/secrets.js";
import { milliseconds } from "../duration.js";
import { digest } from "../identity.js";
import { parseJson } from "../json.js";
import type { Tenant } from "../tenant.js";
import { limitsOf, splitUrl, type BaseUrl } from "./account.js";
import { callHttp, isSuccess, type Answer, type Silence } from "./call.js";
import type { Call, Effect, Found, Frozen, Limits, LookUp, Reply } from "./effect.js";
import { HTTP_FORMAT, type HttpRequest } from "./frozen.js";
import type { HttpOptions, HttpTarget } from "./http.js";
import * as replies from "./replies.js";

type Located = Pick<HttpRequest, "url" | "path" | "query">;

/** A 404 is about the thing that this one request names, far more often than about the whole system. */
const REPLIES: replies.ReplyTable = [["fail", { status: [404] }]];
/** The result is stored with the operation. */
const LONGEST_RESULT = 1_000_000;

/** The system that one HTTP step calls for one tenant. */
export class Endpoint implements Effect<HttpRequest> {
  readonly provider = "http";
  readonly batchSize = 1;
  readonly limits: Limits;
  readonly timeoutMs: number;
  readonly keyWindowMs: number;
  readonly lookUp: Effect<HttpRequest>["lookUp"];
  readonly #who: string;
  readonly #options: HttpOptions;
  readonly #tenant: Tenant;

  constructor(name: string, options: HttpOptions, tenant: Tenant) {
    this.#who = `step "${name}"`;
    this.#options = options;
    this.#tenant = tenant;
    ({ limits: this.limits, timeoutMs: this.timeoutMs } = limitsOf(options, { concurrency: 16, timeout: "15s" }));
    // As with mail, the last twenty-fourth is margin for a repeat that is slow to arrive.
    this.keyWindowMs = options.idempotencyKey ? Math.floor((milliseconds(options.idempotencyKey.window) * 23) / 24) : 0;
    this.lookUp = options.lookUp && ((request) => this.#lookUp(request));
  }

  account(): string {
    const { origin, path, query } = this.#base();
    return digest("http", origin, this.#options.account ?? JSON.stringify([path, query, this.#headers()]));
  }

  locate({ path: segments = [], query: values = {} }: HttpTarget): Located {
    if (!Array.isArray(segments)) throw new Error('A request\'s `path` is a list of segments, such as ["orders", id].');
    const path = segments.map((segment) => `/${encodeSegment(segment)}`).join("");
    const given = Object.entries(values).filter(([, value]) => value != null);
    const query = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)])).toString();
    const base = this.#base();
    return { path, query, url: `${base.origin}${base.path && "/…"}${path}${query && "?"}${query}` };
  }

  freeze([request]: readonly HttpRequest[]): Frozen {
    return { format: HTTP_FORMAT, body: JSON.stringify(request) };
  }

  async send({ body: frozen, idempotencyKey, signal }: Call): Promise<Reply> {
    const request = JSON.parse(frozen) as HttpRequest;
    const key = this.#options.idempotencyKey;
    const keyHeader = key && { [key.header?.toLowerCase() ?? "idempotency-key"]: idempotencyKey };
    const answer = await this.#call(request, signal, keyHeader);
    if (answer.status === undefined) return replies.replyToSilence(this.#who, answer);

    const { status } = answer;
    const said = { answer: replies.excerpt(answer) };
    if (isSuccess(answer)) return { outcome: { kind: "accepted", ids: [null], result: resultOf(answer) }, ...said };
    const verdict = this.#options.replies?.[status] ?? replies.httpVerdict(REPLIES, { status });
    const reason = replies.describeRefusal(this.#who, { status });
    return { outcome: replies.toOutcome(verdict, reason, replies.retryAfterMs(answer)), ...said };
  }

  async #lookUp({ body: frozen, signal, pace }: LookUp): Promise<Found[]> {
    const { operationId, body } = JSON.parse(frozen) as HttpRequest;
    const get = async (target: HttpTarget): Promise<unknown> => {
      await pace();
      const answer = await this.#call({ method: "GET", ...this.locate(target) }, signal);
      if (answer.status === undefined) throw new Error(`${this.#who}: ${answer.reason}`);
      if (answer.status === 404) return undefined;
      if (!isSuccess(answer)) throw new Error(replies.describeRefusal(this.#who, { status: answer.status }));
      return parseJson(answer.body);
    };
    const search = { operationId, body: body && parseJson(body), tenant: this.#tenant, signal, get };
    const result = await this.#options.lookUp?.(search);
    // A search that returns its empty list, or false, has found nothing.
    const found = Array.isArray(result) ? result.length > 0 : Boolean(result);
    return found ? [{ operationId, providerId: null, result }] : [];
  }

  #call(request: Omit<HttpRequest, "operationId">, signal: AbortSignal, extra?: object): Promise<Answer | Silence> {
    const { method, body } = request;
    const base = this.#base();
    const query = [base.query, request.query].filter(Boolean).join("&");
    const path = `${request.path ? base.path + request.path : base.exactPath}${query && "?"}${query}`;
    const type = body === undefined ? undefined : { "content-type": "application/json" };
    const headers = { "user-agent": "oncepost", accept: "application/json", ...type, ...this.#headers(), ...extra };
    return callHttp({ method, origin: base.origin, path, headers, body, signal });
  }

  #base(): BaseUrl {
    const { url } = this.#options;
    const what = `url of the ${this.#who}${typeof url === "function" ? ` for the tenant "${this.#tenant.name}"` : ""}`;
    return splitUrl(what, (typeof url === "function" ? url(this.#tenant) : reveal(url)) ?? "");
  }

  #headers(): Record<string, string> {
    const { headers = {} } = this.#options;
    const entries = Object.entries(typeof headers === "function" ? headers(this.#tenant) : headers);
    return Object.fromEntries(
      entries.map(([name, secret]) => {
        const value = secret && reveal(secret).trim();
        if (!value || /[^ -~]/.test(value)) {
          throw new ConfigError(`The header ${name} of the ${this.#who} is empty, or is not one line of ASCII.`);
        }
        return [name.toLowerCase(), value];
      }),
    );
  }
}

function encodeSegment(segment: unknown): string {
  const text = typeof segment === "object" || segment === undefined ? "" : String(segment);
  if (/^\.{0,2}$/.test(text)) throw new Error('A path segment cannot be missing, empty, "." or "..".');
  return encodeURIComponent(text);
}

/** JSON where it is JSON, and otherwise the text. */
function resultOf({ body }: Answer): unknown {
  if (!body || body.length > LONGEST_RESULT) return null;
  try {
    return parseJson(body);
  } catch {
    return body;
  }
}
