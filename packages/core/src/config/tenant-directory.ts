import type { Tenant, TenantOptions } from "../tenant.js";
import type { Config } from "./config.js";
import { ConfigError } from "./error.js";
import { crossing } from "./secrets-check.js";
import { valuesOf } from "./secrets.js";
import { makeTenant, secretsFor } from "./tenant-check.js";

/** What was last heard of one tenant: it works, or it has a fault. */
export interface Entry {
  name: string;
  tenant?: Tenant;
  fault?: Error;
  /** Keys into the index of accounts. A broken tenant keeps them, so that its events wait and are not disowned. */
  accounts: string[];
  /** The secrets that its URLs take. A broken tenant holds none. */
  secrets: string[];
  /** When the question that gave it was asked, so that a slow answer cannot replace a newer one. */
  askedAt: number;
}

/** The known tenants, by name and by account. */
export class Directory {
  readonly #config: Config;
  readonly #onFault: (name: string, fault: Error) => void;
  readonly #entries = new Map<string, Entry>();
  readonly #owners = new Map<string, Set<string>>();
  /** Whose URLs take each secret, at whatever source, in words. */
  readonly #holders = new Map<string, string>();

  constructor(config: Config, onFault: (name: string, fault: Error) => void) {
    this.#config = config;
    this.#onFault = onFault;
    for (const { shared, secret = [] } of Object.values(config.sources)) {
      if (shared) for (const key of valuesOf(secret)) this.#holders.set(key, "the shared URL");
    }
  }

  named(name: string): Entry | undefined {
    return this.#entries.get(name);
  }

  /** The owner of the first of these accounts that has one. Throws when two tenants claim it. */
  owning(source: string, ids: readonly string[]): Entry | undefined {
    for (const id of ids) {
      const [owner, rival] = this.#owners.get(accountKey(source, id)) ?? [];
      if (rival) throw contested(owner!, rival);
      if (owner) return this.named(owner);
    }
    return undefined;
  }

  entries(): Iterable<Entry> {
    return this.#entries.values();
  }

  put(name: string, options: TenantOptions, askedAt: number): void {
    const earlier = this.named(name);
    if (earlier && earlier.askedAt > askedAt) return;
    if (earlier) this.remove(earlier);
    const entry: Entry = { name, accounts: accountKeys(options), secrets: [], askedAt };
    try {
      const tenant = makeTenant(this.#config, name, options);
      entry.secrets = this.#claimSecrets(tenant);
      entry.tenant = tenant;
    } catch (error) {
      entry.fault = error as ConfigError;
    }
    this.#entries.set(name, entry);
    if (entry.fault && entry.fault.message !== earlier?.fault?.message) this.#onFault(name, entry.fault);
    for (const key of entry.accounts) {
      const owners = this.#owners.get(key) ?? new Set();
      const [rival] = owners;
      this.#owners.set(key, owners.add(name));
      if (rival && !earlier?.accounts.includes(key)) this.#onFault(name, contested(rival, name));
    }
  }

  remove({ name, accounts, secrets }: Entry): void {
    this.#entries.delete(name);
    for (const key of secrets) this.#holders.delete(key);
    for (const key of accounts) {
      this.#owners.get(key)?.delete(name);
      if (this.#owners.get(key)?.size === 0) this.#owners.delete(key);
    }
  }

  /** Throws when another URL has one of the tenant's secrets. That one keeps it, so a copy cannot put it out of work. */
  #claimSecrets(tenant: Tenant): string[] {
    const name = JSON.stringify(tenant.name);
    const claimed = Object.entries(this.#config.sources).flatMap(([sourceName, source]) => {
      const keys = source.signs === "url" ? [] : valuesOf(secretsFor(tenant, sourceName, source) ?? []);
      const rival = keys.map((key) => this.#holders.get(key)).find(Boolean);
      if (!rival) return keys;
      throw new ConfigError(
        `Tenant ${name}: It has the same secret for "${sourceName}" as ${rival}, ${crossing(sourceName)}`,
      );
    });
    for (const key of claimed) this.#holders.set(key, `the tenant ${name}`);
    return claimed;
  }
}

export function accountKeys(options: TenantOptions | undefined): string[] {
  const accounts = Object.entries(options?.accounts ?? {});
  return [...new Set(accounts.flatMap(([source, ids]) => [ids].flat().map((id) => accountKey(source, String(id)))))];
}

/** Addresses and domains have no case. Other ids, such as Stripe's, do. */
export function accountKey(source: string, id: string): string {
  return `${source}/${/[@.]/.test(id) ? id.toLowerCase() : id}`;
}

function contested(one: string, other: string): ConfigError {
  return new ConfigError(`Tenants "${one}" and "${other}" have the same account at a shared source.`);
}
