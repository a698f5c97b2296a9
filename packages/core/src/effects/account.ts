import { ConfigError } from "../config/error.js";
import { reveal, type Secret } from "../config/secrets.js";
import { checkNames } from "../config/shape.js";
import { milliseconds, type Duration } from "../duration.js";
import type { Effect } from "./effect.js";

/** What every mailer and HTTP step takes. */
export interface AccountOptions {
  /** Requests a second. Without it, the rate is learned from the provider's replies. */
  perSecond?: number;
  /** Calls in flight at once. */
  concurrency?: number;
  /** How long one call may take. */
  timeout?: Duration;
  /** Names the account, so that it stays the same through a new key, and several keys share its limits. */
  account?: string;
}

/** A misspelt `baseUrl` would otherwise send a test's mail through the real provider. */
export function checkMailerOptions(provider: string, options: object, own: readonly string[]): void {
  checkNames(`mailers.${provider}`, [...own, "perSecond", "concurrency", "timeout", "account"], options);
}

export function limitsOf(
  options: AccountOptions,
  defaults: { concurrency: number; timeout: Duration; perSecond?: number },
): Pick<Effect<unknown>, "limits" | "timeoutMs"> {
  const { perSecond = defaults.perSecond, concurrency = defaults.concurrency, timeout = defaults.timeout } = options;
  if (perSecond !== undefined && !(perSecond > 0)) throw new ConfigError("`perSecond` must be a number above 0.");
  if (!Number.isInteger(concurrency) || concurrency < 1) {
    throw new ConfigError("`concurrency` must be a whole number from 1.");
  }
  return { limits: { perSecond, concurrency }, timeoutMs: milliseconds(timeout) };
}

/** A credential for a header, without the line break that a secrets file leaves on it. */
export function credential(what: string, secret: string | Secret | undefined): string {
  const value = secret && reveal(secret).trim();
  if (!value) throw new ConfigError(`The ${what} is empty.`);
  if (/[^!-~]/.test(value)) throw new ConfigError(`The ${what} holds a space or a character that no key has.`);
  return value;
}

export interface BaseUrl {
  origin: string;
  /** With no closing slash, ready for more. */
  path: string;
  exactPath: string;
  query: string;
}

/** Reads a configured URL. The error does not quote it, since it may hold a secret. */
export function splitUrl(what: string, text: string): BaseUrl {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) throw new ConfigError(`The ${what} is not an http or https URL.`);
  if (url.username || url.password) throw new ConfigError(`The ${what} holds a password. Put it in a header.`);
  const { origin, pathname, search } = url;
  return { origin, path: pathname.replace(/\/+$/, ""), exactPath: pathname, query: search.slice(1) };
}
