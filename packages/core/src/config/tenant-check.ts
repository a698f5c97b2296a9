import { own } from "../collections.js";
import { toAddress } from "../effects/recipients.js";
import { isObject } from "../json.js";
import type { Source } from "../sources/source.js";
import type { Tenant, TenantOptions } from "../tenant.js";
import type { Config } from "./config.js";
import { ConfigError, describeError } from "./error.js";
import { liveSecrets, type Secrets } from "./secrets.js";

const FIELDS: readonly string[] = [
  "from",
  "secrets",
  "accounts",
  "mailers",
  "templates",
  "locale",
  "timeZone",
  "settings",
  "variables",
] satisfies (keyof TenantOptions)[];

/** It must fit in one segment of a URL's path, and in Postgres's text and indexes. */
export function isTenantName(name: string): boolean {
  return /^[^/\p{C}]{1,128}$/u.test(name);
}

/** Applies the config's defaults. Throws a ConfigError that names the tenant when it could not work. */
export function makeTenant(config: Config, name: string, options: TenantOptions): Tenant {
  return naming(`Tenant ${JSON.stringify(name)}`, () => {
    checkOptions(name, options);
    const tenant = withDefaults(config, name, options);
    checkFormats(tenant);
    checkSources(config, tenant);
    checkSteps(config, tenant);
    return tenant;
  });
}

/** The tenant, with none of its secrets read. */
export function withDefaults(config: Config, name: string, options: TenantOptions): Tenant {
  const from = options.from ?? config.from;
  return {
    ...options,
    name,
    from: from ? naming("from", () => toAddress(from)) : undefined,
    mailers: { ...config.mailers, ...options.mailers },
    settings: options.settings ?? {},
    locale: options.locale ?? config.locale,
    timeZone: options.timeZone ?? config.timeZone,
  };
}

/** What verifies deliveries to the tenant's own URL for this source. Undefined when it has no such URL. */
export function secretsFor(tenant: Tenant, name: string, source: Source): Secrets | undefined {
  // A shared secret at a tenant's URL would let the sender of a captured delivery choose the tenant.
  return own(tenant.secrets, name) ?? (source.shared ? undefined : source.secret);
}

/** Throws a ConfigError that names the source when a secret is missing or cannot be one of its provider's. */
export function checkSecrets(name: string, source: Source, secrets: Secrets): void {
  naming(`source "${name}"`, () => {
    const { live, fault } = liveSecrets(secrets, Date.now());
    if (fault) throw fault;
    if (live.length === 0) throw new ConfigError("It has no secret, or every one is past its end date.");
    for (const secret of live) naming(`secret ${secret.name}`, () => source.checkSecret?.(secret.value));
  });
}

function checkOptions(name: string, options: TenantOptions): void {
  if (!isTenantName(name)) throw new ConfigError("A name is 1 to 128 characters, with no slash or control character.");
  if (!isObject(options)) throw new ConfigError("Its options must be an object, such as {}.");
  const stray = Object.keys(options).find((field) => !FIELDS.includes(field));
  if (stray) throw new ConfigError(`"${stray}" is not an option. A tenant has ${FIELDS.join(", ")}.`);
}

const goodFormats = new Set<string>();

function checkFormats({ locale, timeZone }: Tenant): void {
  const pair = `${locale} ${timeZone}`;
  // Intl is slow to start, and thousands of tenants share a few of these.
  if ((!locale && !timeZone) || goodFormats.has(pair)) return;
  naming("locale or timeZone", () => new Intl.DateTimeFormat(locale, { timeZone }));
  goodFormats.add(pair);
}

function checkSources({ sources }: Config, tenant: Tenant): void {
  for (const [name, secrets] of Object.entries(tenant.secrets ?? {})) {
    if (!own(sources, name)) throw new ConfigError(`It has a secret for "${name}", which is not a source.`);
    // Falling back on the source's own secret would hide the mistake.
    if (secrets == null) throw new ConfigError(`Its secret for "${name}" is ${secrets}.`);
  }
  for (const [name, ids] of Object.entries(tenant.accounts ?? {})) {
    if (!own(sources, name)?.shared) throw new ConfigError(`It has an account at "${name}", not a shared source.`);
    if (![ids].flat().every((id) => typeof id === "string" && id)) {
      throw new ConfigError(`Its account at "${name}" must be text that is not empty.`);
    }
  }
  for (const [name, source] of Object.entries(sources)) {
    const secrets = secretsFor(tenant, name, source);
    if (secrets !== undefined) checkSecrets(name, source, secrets);
  }
}

function checkSteps(config: Config, tenant: Tenant): void {
  for (const rule of config.rules) {
    for (const step of rule.steps) {
      naming(`rule "${rule.name}"`, () => {
        step.effect(tenant).account();
        step.checkTenant?.(config, tenant);
      });
    }
  }
}

function naming<Result>(place: string, action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    throw new ConfigError(`${place}: ${describeError(error)}`);
  }
}
