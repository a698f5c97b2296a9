import { ConfigError, describeError } from "../../config/error.js";
import type { Secret } from "../../config/secrets.js";
import { digest } from "../../identity.js";
import type { Untyped } from "../../rules/rule.js";
import { credential, limitsOf, splitUrl, type AccountOptions } from "../account.js";
import { callHttp, isSuccess, type Answer, type Silence } from "../call.js";
import type { LookUp, Reply } from "../effect.js";
import { freezeMail, thawMail } from "../frozen.js";
import type { Mail } from "../mail.js";
import type { Mailer } from "../mailer.js";
import * as replies from "../replies.js";

export interface ApiOptions extends AccountOptions {
  apiKey: string | Secret;
  baseUrl?: string;
}

export interface ApiRequest {
  method: "GET" | "POST";
  /** Under the base URL. */
  path: string;
  headers?: Record<string, string>;
  body?: string | Buffer;
  signal: AbortSignal;
}

/** Who asks: a look-up, which keeps to the account's rate, or anything with a deadline. */
export type Asker = Pick<LookUp, "signal"> & Partial<Pick<LookUp, "pace" | "learn">>;

/** How one provider's HTTP API speaks. */
export interface Dialect {
  name: string;
  baseUrl: string;
  /** The headers that prove who is calling. */
  authorize(key: string, request: ApiRequest & { origin: string }): Record<string, string>;
  /** The ids of what a 2xx answer accepted. Undefined when it does not clearly say yes. */
  accepted(json: Untyped, answer: Answer): (string | null)[] | undefined;
  refusal(json: Untyped, answer: Answer): Omit<replies.Refusal, "status">;
  replies: replies.ReplyTable;
  /** The window of its `RateLimit-*` headers, if it sends them. */
  rateWindowMs?: number;
}

/** An answer other than 2xx to a request that only reads. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly refusal: replies.Refusal;

  constructor(who: string, refusal: replies.Refusal) {
    super(replies.describeRefusal(who, refusal));
    this.refusal = refusal;
  }
}

/** One account at an HTTP API. */
export class Api {
  readonly #dialect: Dialect;
  readonly #options: ApiOptions;
  readonly #origin: string;
  readonly #basePath: string;
  #account: { key: string; digest: string } | undefined;

  constructor(dialect: Dialect, options: ApiOptions) {
    this.#dialect = dialect;
    this.#options = options;
    const { origin, path } = splitUrl(`baseUrl of ${dialect.name}`, options.baseUrl ?? dialect.baseUrl);
    this.#origin = origin;
    this.#basePath = path;
  }

  account(): string {
    const key = this.#key();
    if (this.#account?.key !== key) {
      this.#account = { key, digest: digest(this.#dialect.name, this.#origin, this.#options.account ?? key) };
    }
    return this.#account.digest;
  }

  /** Sends `count` messages in one request, and says what came of it. */
  async send(request: ApiRequest, count: number): Promise<Reply> {
    const { name } = this.#dialect;
    let answer: Answer | Silence;
    try {
      answer = await this.#call(request);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      return { outcome: { kind: "pause", reason: describeError(error) } };
    }
    if (answer.status === undefined) return replies.replyToSilence(name, answer);

    const rate = this.#rate(answer);
    const ids = isSuccess(answer) ? this.#dialect.accepted(readJson(answer), answer) : undefined;
    // A batch's answer lists other people's message ids, which each operation stores for itself.
    if (ids?.length === count) return { outcome: { kind: "accepted", ids }, answer: String(answer.status), rate };

    const refusal = this.#refusal(answer);
    const verdict = replies.httpVerdict(this.#dialect.replies, refusal);
    const afterMs = replies.retryAfterMs(answer) ?? (verdict === "limited" ? rate?.resetMs : undefined);
    const outcome = replies.toOutcome(verdict, replies.describeRefusal(name, refusal), afterMs);
    return { outcome, answer: replies.excerpt(answer), rate };
  }

  /** Gives the JSON of a 2xx answer, and throws on anything else. */
  async read(path: string, { signal, pace, learn }: Asker, query?: object): Promise<Untyped> {
    await pace?.();
    const body = query && JSON.stringify(query);
    const answer = await this.#call({ method: body ? "POST" : "GET", path, body, signal });
    if (answer.status === undefined) throw new Error(`${this.#dialect.name}: ${answer.reason}`);
    const rate = this.#rate(answer);
    if (rate) learn?.(rate);
    const json = isSuccess(answer) ? readJson(answer) : undefined;
    if (json === undefined) throw new ApiError(this.#dialect.name, this.#refusal(answer));
    return json;
  }

  /** Tries the key on a path that only reads. `sendOnly` knows the refusal that a good key with no such right gets. */
  async probe(path: string, signal: AbortSignal, sendOnly?: (refusal: replies.Refusal) => boolean): Promise<void> {
    try {
      await this.read(path, { signal });
    } catch (error) {
      if (!(error instanceof ApiError && sendOnly?.(error.refusal))) throw error;
    }
  }

  /** Like `read`, but gives undefined where the provider has no such thing. */
  async find(path: string, asker: Asker): Promise<Untyped> {
    try {
      return await this.read(path, asker);
    } catch (error) {
      if (error instanceof ApiError && error.refusal.status === 404) return undefined;
      throw error;
    }
  }

  async #call({ method, path, headers: own, body, signal }: ApiRequest): Promise<Answer | Silence> {
    const key = this.#key();
    const headers: Record<string, string> = { "user-agent": "oncepost", accept: "application/json" };
    if (body !== undefined) headers["content-type"] = "application/json";
    const request = { method, origin: this.#origin, path: this.#basePath + path, headers, body, signal };
    Object.assign(headers, own);
    Object.assign(headers, this.#dialect.authorize(key, request));

    const answer = await callHttp(request);
    // Some servers quote the key that they refuse.
    if (answer.status !== undefined && !isSuccess(answer) && key.length >= 8) {
      answer.body = answer.body.replaceAll(key, "[key]");
    }
    return answer;
  }

  #rate(answer: Answer): Reply["rate"] {
    const { rateWindowMs } = this.#dialect;
    return rateWindowMs ? replies.rateHint(answer, rateWindowMs) : undefined;
  }

  #refusal(answer: Answer): replies.Refusal {
    const { code, message } = this.#dialect.refusal(readJson(answer) ?? {}, answer);
    const text = (value: unknown): string | undefined => (value == null ? undefined : String(value));
    return { status: answer.status, code: text(code), message: text(message) };
  }

  #key(): string {
    return credential(`API key of ${this.#dialect.name}`, this.#options.apiKey);
  }
}

export function bearer(key: string): Record<string, string> {
  return { authorization: `Bearer ${key}` };
}

/** A list of ids, if every one is there. */
export function allIds(...ids: unknown[]): string[] | undefined {
  return ids.every((id) => typeof id === "string" && id !== "") ? (ids as string[]) : undefined;
}

function readJson({ body }: Answer): Untyped {
  try {
    return JSON.parse(body);
  } catch {
    return undefined;
  }
}

/** What the APIs with no idempotency key have in common: one mail a request, frozen in no provider's format. */
export function keylessMailer(
  provider: string,
  api: Api,
  options: AccountOptions,
  toRequest: (mail: Mail) => Omit<ApiRequest, "method" | "signal"> | Promise<Omit<ApiRequest, "method" | "signal">>,
): Mailer {
  return {
    provider,
    // Each call in flight at a crash becomes unknown with no key to settle it, so there are few.
    ...limitsOf(options, { concurrency: 16, timeout: "30s" }),
    keyWindowMs: 0,
    batchSize: 1,
    account: () => api.account(),
    freeze: freezeMail,
    send: async (call) => api.send({ method: "POST", ...(await toRequest(thawMail(call))), signal: call.signal }, 1),
  };
}
