import { ConfigError } from "./error.js";

/** A credential that is read when it is used, so that it never sits in a printed config. */
export interface Secret {
  /** Safe to store and show, such as the variable's name. */
  readonly name: string;
  /** After this time the secret verifies nothing. */
  readonly until?: Date;
  /** Throws a ConfigError that names the secret when it is missing or empty. */
  value(): string;
}

export type Secrets = string | Secret | readonly (string | Secret)[];

export function env(name: string): Secret {
  return {
    name,
    value() {
      const value = process.env[name]?.trim();
      if (!value) throw new ConfigError(`The environment variable ${name} is empty or not set.`);
      return value;
    },
  };
}

export function reveal(secret: string | Secret): string {
  return typeof secret === "string" ? secret : secret.value();
}
