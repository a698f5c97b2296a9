import type { Archive } from "../backfill/archive.js";
import type { Duration } from "../duration.js";
import type { Rule } from "../rules/rule.js";
import type { Source } from "../sources/source.js";
import type { Templates } from "../templates/templates.js";
import type { TenantOptions } from "../tenant.js";
import type { Secrets } from "./secrets.js";

/** A tenant that was not seen yet, by its name or by its account at a shared source. With neither: every tenant. */
export interface TenantQuestion {
  name?: string;
  account?: { source: string; ids: readonly string[] };
  signal: AbortSignal;
}

/** Gives every tenant, or, when asked for one, at least that one if it exists. */
export type TenantFunction = (ask: TenantQuestion) => Promise<Record<string, TenantOptions>>;

/** What `oncepost.config.ts` exports. */
export interface ConfigOptions<Sources extends Record<string, Source> = Record<string, Source>> extends Pick<
  TenantOptions,
  "from" | "mailers" | "locale" | "timeZone"
> {
  sources: Sources;

  tenants: Record<string, TenantOptions> | TenantFunction;
  /** How often a tenant function is asked for every tenant again. Every minute by default. */
  refreshTenants?: Duration;

  rules: readonly Rule<NoInfer<keyof Sources & string> | "oncepost">[];
  /** Names of rules, or of steps as `rule/step`, that are gone for good. */
  retired?: readonly string[];

  /** The folder of Liquid files, relative to the config file. `templates` by default. */
  templates?: string;
  /** For staging: only these addresses, or domains as `@example.com`, get mail. */
  allowRecipients?: readonly string[];

  /** The largest delivery, in bytes. 5 MiB by default, and at most 25 MiB. */
  maxBodyBytes?: number;

  /** How often a send is tried before it fails, and the first and longest pause between tries. */
  retry?: { attempts?: number; first?: Duration; most?: Duration };

  /** How long payloads and sent mail are kept, unless unfinished work needs them. 30 days by default. */
  retention?: Duration | "forever";

  /** Lets recipients leave the optional categories. `url` is where the public reaches the ingress. */
  unsubscribe?: { url: string; secret: Secrets; categories: readonly string[] };

  /** When to ask the provider about mail with no final feedback (`after`, 1h), and for how long (`until`, 3d). */
  reconcile?: false | { after?: Duration; until?: Duration };

  /** The form of the analysts' topics. By default Avro where SCHEMA_REGISTRY_URL is set, and otherwise no topics. */
  analysts?: false | { format: "avro" | "json" };

  /** By source: where the provider lists its events, to recover those that never came. */
  backfill?: { [Name in NoInfer<keyof Sources & string>]?: Archive };
}

/** A checked config, with defaults applied. */
export interface Config extends Omit<ConfigOptions, "templates" | "retry"> {
  /** The config file's folder. */
  readonly root: string;
  readonly templates: Templates;
  readonly maxBodyBytes: number;
  readonly retry: { attempts: number; firstMs: number; mostMs: number };
}

/** A function may give any number of tenants. */
export function areSeveral(tenants: ConfigOptions["tenants"]): boolean {
  return typeof tenants === "function" || Object.keys(tenants).length > 1;
}

export function defineConfig<Sources extends Record<string, Source>>(
  options: ConfigOptions<Sources>,
): ConfigOptions<Sources> {
  return options;
}
