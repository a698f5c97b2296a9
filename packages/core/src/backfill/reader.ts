import { setTimeout as sleep } from "node:timers/promises";
import { ConfigError } from "../config/error.js";
import type { Secret } from "../config/secrets.js";
import { milliseconds, type Duration } from "../duration.js";
import { credential, splitUrl, type BaseUrl } from "../effects/account.js";
import { callHttp, isSuccess, type Answer } from "../effects/call.js";
import { retryAfterMs } from "../effects/replies.js";
import { parseJson } from "../json.js";
import type { Untyped } from "../rules/rule.js";
import type { Tenant } from "../tenant.js";
import type { Listing } from "./archive.js";

const TIMEOUT_MS = 30_000;
const LIMITED_TRIES = 5;
const LONGEST_WAIT_MS = 60_000;

/** One value for all tenants, or each tenant's own. A tenant with none has no list. */
export type OfTenant<Value> = Value | ((tenant: Tenant) => Value | undefined | Promise<Value | undefined>);

export interface ArchiveOptions {
  /** A key that may read the provider's events. */
  apiKey: OfTenant<string | Secret>;
  /** How often to look for missed events unasked. Never, by default. */
  every?: Duration;
  /** Requests a second. */
  perSecond?: number;
  baseUrl?: string;
}

export async function ofTenant<Value extends string | Secret>(
  option: OfTenant<Value>,
  { tenant }: Listing,
): Promise<Value | undefined> {
  return typeof option === "function" ? tenant && option(tenant) : option;
}

/** Reads one provider's API at a steady pace, and waits when told to. */
export class Reader {
  readonly #name: string;
  readonly #base: BaseUrl;
  readonly #gapMs: number;
  #nextAt = 0;

  constructor(name: string, options: ArchiveOptions, defaults: { baseUrl: string; perSecond: number }) {
    const { baseUrl = defaults.baseUrl, perSecond = defaults.perSecond, every, apiKey } = options;
    if (!apiKey) throw new ConfigError(`The backfill of ${name} needs an apiKey.`);
    if (!(perSecond > 0)) throw new ConfigError("`perSecond` must be a number above 0.");
    if (every !== undefined) milliseconds(every);
    this.#name = name;
    this.#base = splitUrl(`baseUrl of ${name}`, baseUrl);
    this.#gapMs = 1000 / perSecond;
  }

  /** A refusal that trying again cannot change is a ConfigError. */
  async get(
    path: string,
    key: string | Secret,
    signal: AbortSignal,
    own: Record<string, string> = {},
  ): Promise<{ json: Untyped; headers: Answer["headers"] }> {
    const authorization = `Bearer ${credential(`backfill key of ${this.#name}`, key)}`;
    const headers = { "user-agent": "oncepost", accept: "application/json", authorization, ...own };
    const request = { method: "GET", origin: this.#base.origin, path: this.#base.path + path, headers };
    for (let tries = 1; ; tries++) {
      await this.#pace(signal);
      const answer = await callHttp({ ...request, signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) });
      if (answer.status === undefined) throw new Error(`${this.#name}: ${answer.reason}`);
      if (isSuccess(answer)) return { json: parseJson(answer.body), headers: answer.headers };
      const limited = isLimited(answer);
      // The body is left out, since it may quote the key.
      const words = `${this.#name} answered ${answer.status} to GET ${path.replace(/\?.*/, "")}`;
      if (!limited && answer.status < 500) throw new ConfigError(`${words}. Check its backfill's key and settings.`);
      if (!limited || tries === LIMITED_TRIES) throw new Error(words);
      await sleep(Math.min(retryAfterMs(answer) ?? 1000 * 2 ** tries, LONGEST_WAIT_MS), undefined, { signal });
    }
  }

  async #pace(signal: AbortSignal): Promise<void> {
    const waitMs = Math.max(0, this.#nextAt - Date.now());
    this.#nextAt = Date.now() + waitMs + this.#gapMs;
    await sleep(waitMs, undefined, { signal });
  }
}

/** GitHub also says it with a 403. */
function isLimited({ status, headers }: Answer): boolean {
  return status === 429 || (status === 403 && ("retry-after" in headers || headers["x-ratelimit-remaining"] === "0"));
}
