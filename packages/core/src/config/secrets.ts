import { readFileSync } from "node:fs";
import { ConfigError, describeError } from "./error.js";

const REREAD_MS = 1000;

/** A credential that is read when it is used, so that it never sits in a printed config. */
export interface Secret {
  /** Safe to store and show, such as the variable's name. */
  readonly name: string;
  /** After this time the secret verifies nothing. */
  readonly until?: Date;
  /** Throws a ConfigError that names the secret when it is missing or empty. */
  value(): string;
  /** Where one place holds several secrets: each of them. `value` then gives the first that has not ended. */
  each?(): readonly Secret[];
}

export type Secrets = string | Secret | readonly (string | Secret)[];

export interface SecretOptions {
  /** When the secret stops verifying: a Date, or ISO 8601 text. A date alone means midnight UTC. */
  until?: Date | string;
}

/** A secret in an environment variable. */
export function env(name: string, options: SecretOptions = {}): Secret {
  return {
    name,
    until: endOf(name, options.until),
    value: () => filled(process.env[name], `The environment variable ${name} is empty or not set.`),
  };
}

/** A secret that the config or the tenant function already holds, with the name that deliveries record. */
export function secret(name: string, value: string, options: SecretOptions = {}): Secret {
  return { name, until: endOf(name, options.until), value: () => filled(value, `The secret ${name} is empty.`) };
}

/** Secrets in a file, one to a line, which may end in `name=NAME` and `until=TIME`. Edits count within a second. */
export function file(path: string | URL, options: SecretOptions = {}): Secret {
  const name = String(path);
  let lines: Secret[] = [];
  let readAt = -Infinity;
  const each = (): Secret[] => {
    if (performance.now() - readAt > REREAD_MS) {
      lines = readSecrets(path);
      readAt = performance.now();
    }
    return lines;
  };
  const value = (): string => {
    const current = each().find((line) => !hasEnded(line, Date.now()));
    return filled(current?.value(), `Every secret in the file ${name} is past its end date.`);
  };
  return { name, until: endOf(name, options.until), value, each };
}

export function reveal(secret: string | Secret): string {
  return typeof secret === "string" ? secret : secret.value();
}

/** A secret that may verify a delivery now. */
export interface LiveSecret {
  name: string;
  value: string;
}

/** The secrets that have not ended, and the fault of one that could not be read, which does not stop the others. */
export function liveSecrets(secrets: Secrets, now: number): { live: LiveSecret[]; fault: unknown } {
  const live: LiveSecret[] = [];
  let fault: unknown;
  const list: readonly (string | Secret)[] = Array.isArray(secrets) ? secrets : [secrets];
  for (const [index, given] of list.entries()) {
    try {
      const holder = typeof given === "string" ? secret(`#${index + 1}`, given) : given;
      if (!holder?.value) throw new ConfigError(`The secret #${index + 1} is not set.`);
      if (hasEnded(holder, now)) continue;
      for (const one of holder.each?.() ?? [holder]) {
        if (!hasEnded(one, now)) live.push({ name: one.name, value: one.value() });
      }
    } catch (error) {
      fault ??= error;
    }
  }
  return { live, fault };
}

/** The text of each secret that may verify a delivery now. */
export function valuesOf(secrets: Secrets): string[] {
  return liveSecrets(secrets, Date.now()).live.map(({ value }) => value);
}

function readSecrets(path: string | URL): Secret[] {
  let text: string;
  try {
    text = readFileSync(path, "utf8").trim();
  } catch (error) {
    throw new ConfigError(`The secret file ${path} cannot be read: ${describeError(error)}`);
  }
  if (text.startsWith("-----BEGIN")) return [secret(String(path), text)];
  const secrets = text.split("\n").flatMap((line, index) => {
    const [value, ...settings] = line.trim().split(/\s+(?=(?:name|until)=)/);
    if (!value || /^#(\s|$)/.test(value)) return [];
    const { name, until } = Object.fromEntries(settings.map((setting) => setting.split("=")));
    return [secret(name || `${path}:${index + 1}`, value, { until })];
  });
  if (secrets.length === 0) throw new ConfigError(`The secret file ${path} is empty.`);
  return secrets;
}

function filled(value: string | undefined, complaint: string): string {
  const trimmed = value?.trim();
  if (!trimmed) throw new ConfigError(complaint);
  return trimmed;
}

function endOf(name: string, until: Date | string | undefined): Date | undefined {
  if (until === undefined) return undefined;
  const end = new Date(until);
  // Other spellings, such as 01/02/2027, would be read by guesswork.
  if (Number.isNaN(end.getTime()) || (typeof until === "string" && !/^\d{4}-\d\d-\d\d/.test(until))) {
    throw new ConfigError(`The end date of the secret ${name} is not a date. Write it like "2027-03-01T12:00Z".`);
  }
  return end;
}

function hasEnded({ until }: Secret, now: number): boolean {
  return until !== undefined && until.getTime() <= now;
}
