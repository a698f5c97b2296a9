import { ConfigError } from "./config/error.js";

const UNITS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** A length of time with its unit, such as `"250ms"`, `"15m"` or `"3d"`. */
export type Duration = `${number}${keyof typeof UNITS}`;

export function milliseconds(duration: Duration): number {
  const match = /^(\d+(?:\.\d+)?)(ms|s|m|h|d)$/.exec(duration);
  if (!match)
    throw new ConfigError(`${JSON.stringify(duration)} is not a duration. Write it like "30s", "15m" or "3d".`);
  return Number(match[1]) * UNITS[match[2] as keyof typeof UNITS];
}

/** Doubles from `first` up to `most` milliseconds, less up to half at random so that retries spread out. */
export function backoff(failures: number, first: number, most: number): number {
  return Math.min(most, first * 2 ** Math.max(0, failures - 1)) * (1 - Math.random() / 2);
}
