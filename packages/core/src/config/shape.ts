import { z } from "zod";
import { ConfigError } from "./error.js";

/** Names appear in URLs, keys and logs. */
export const name = z.string().regex(/^[A-Za-z0-9][\w.-]{0,99}$/, "must be up to 100 letters, digits, _, . or -");

export const duration = z
  .string()
  .regex(/^\d+(\.\d+)?(ms|s|m|h|d)$/, 'must be a duration such as "30s", "15m" or "3d"');

export const callback = z.custom((value) => typeof value === "function", "must be a function");

/** Throws a ConfigError that names the first option at fault. It never quotes a value, which may be a secret. */
export function checkShape(what: string, options: Record<string, z.ZodType>, value: unknown): void {
  const issue = z.strictObject(options).safeParse(value).error?.issues[0];
  if (!issue) return;
  if (issue.code === "unrecognized_keys" && issue.path.length === 0) {
    throw new ConfigError(
      `${what} has no option "${issue.keys[0]}". Its options are: ${Object.keys(options).join(", ")}.`,
    );
  }
  const message = issue.code === "invalid_key" ? `the name ${issue.issues[0]?.message}` : issue.message;
  throw new ConfigError(`${what} has a mistake in ${issue.path.join(".")}: ${message}.`);
}
