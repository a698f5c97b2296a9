import type { Secrets } from "./config/secrets.js";
import type { Mailer } from "./effects/mailer.js";
import type { Address } from "./effects/mail.js";
import type { TemplateParts } from "./templates/templates.js";

/** What the config, or its tenant function, says about one tenant. Each field overrides the config's own. */
export interface TenantOptions {
  /** The sender of its mail: `"Shop <orders@shop.example>"` or `{ address, name }`. */
  from?: string | Address;
  /** Signing secrets by source name. */
  secrets?: Record<string, Secrets>;
  /** By shared source: the provider's account id that stands for this tenant in signed content. */
  accounts?: Record<string, string | readonly string[]>;
  /** Mail accounts by name. A rule uses `default` unless it names another. */
  mailers?: Record<string, Mailer>;
  /** Liquid text that replaces a template's files, by template name. */
  templates?: Record<string, Partial<TemplateParts>>;
  locale?: string;
  timeZone?: string;
  /** Anything that loaders and HTTP effects need, such as a URL or a token. Templates cannot read it. */
  settings?: Record<string, string>;
  /** Values for templates, read as `tenant.NAME`. */
  variables?: Record<string, unknown>;
}

/** An isolated workspace, with the config's defaults applied. */
export interface Tenant extends TenantOptions {
  readonly name: string;
  readonly from: Address | undefined;
  readonly mailers: Record<string, Mailer>;
  readonly settings: Record<string, string>;
}

/** Stands in for the tenant of feedback from a shared mail account, until its operation names one. */
export const NO_TENANT = "";

/** The tenants that this instance knows. */
export interface Tenants {
  /** Undefined when the tenant is not known here, or is broken. */
  get(name: string): Tenant | undefined;
  /** Like `get`, after a bounded look-up. Undefined: surely no such tenant. Throws: could not tell, or broken. */
  find(name: string): Promise<Tenant | undefined>;
  /** Like `find`, with one look-up for many events of a shared source: the owner of each one's accounts. */
  findByAccount(source: string, accounts: readonly (readonly string[])[]): Promise<(Tenant | undefined)[]>;
  all(): Iterable<Tenant>;
  close(): void;
}
