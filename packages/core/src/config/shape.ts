import { z } from "zod";
import { ConfigError } from "./error.js";

/** Names appear in URLs, keys and logs. */
export const name = z.string().regex(/^[A-Za-z0-9][\w.-]{0,99}$/, "must be up to 100 letters, digits, _, . or -");

export const duration = z
  .string()
  .regex(/^\d+(\.\d+)?(ms|s|m|h|d)$/, 'must be a duration such as "30s", "15m" or "3d"');

export const callback = z.custom((value) => typeof value === "function", "must be a function");

/** For options whose values are checked elsewhere. Nothing has checked the config's types, so a name may be misspelt. */
export function checkNames(what: string, known: readonly string[], options: object): void {
  const stray = Object.keys(options).find((option) => !known.includes(option));
  if (stray !== undefined) throw noSuchOption(what, stray, known);
}

function noSuchOption(what: string, stray: string | undefined, known: readonly string[]): ConfigError {
  return new ConfigError(`${what} has no option "${stray}". Its options are: ${known.join(", ")}.`);
}

/** Throws a ConfigError that names the first option at fault. It never quotes a value, which may be a secret. */
export function checkShape(what: string, options: Record<string, z.ZodType>, value: unknown): void {
  const issue = z.strictObject(options).safeParse(value).error?.issues[0];
  if (!issue) return;
  if (issue.code === "unrecognized_keys" && issue.path.length === 0) {
    throw noSuchOption(what, issue.keys[0], Object.keys(options));
  }
  const message = issue.code === "invalid_key" ? `the name ${issue.issues[0]?.message}` : issue.message;
  throw new ConfigError(`${what} has a mistake in ${issue.path.join(".")}: ${message}.`);
}
