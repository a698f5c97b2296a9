import { own } from "@oncepost/core/collections";
import { describeError } from "@oncepost/core/config/error";
import type { Secrets } from "@oncepost/core/config/secrets";
import { secretsFor } from "@oncepost/core/config/tenant-check";
import type { Reading, Source, SourceEvent } from "@oncepost/core/sources/source";
import type { Service } from "@oncepost/runtime/service/service";
import { Refused } from "./refusal.js";

const HOOK = /^\/+hooks\/+(?:([^/?]+)\/+)?([^/?]+)\/*(?:\?|$)/;

/** The names in `/hooks/{tenant}/{source}`. A shared source's `/hooks/{source}` has no tenant. */
export interface HookPath {
  tenant: string | undefined;
  source: string;
}

export function hookPath(url: string): HookPath | undefined {
  const [, tenant, source] = HOOK.exec(url) ?? [];
  return source === undefined ? undefined : { tenant: tenant && decode(tenant), source: decode(source) };
}

export function sourceAt({ config }: Service, path: HookPath): Source {
  const source = own(config.sources, path.source);
  if (!source) throw new Refused("unknown-source", "there is no such source");
  if (path.tenant === undefined && !source.shared) {
    throw new Refused("unknown-tenant", "the URL names no tenant: it should be /hooks/{tenant}/{source}");
  }
  return source;
}

/** What verifies deliveries to this URL. */
export async function secretsAt({ tenants }: Service, path: HookPath, source: Source): Promise<Secrets> {
  if (path.tenant === undefined) return source.secret ?? [];
  const tenant = tenants.get(path.tenant) ?? (await lookUp(tenants.find(path.tenant)));
  if (!tenant) throw new Refused("unknown-tenant", "there is no such tenant");
  const secrets = secretsFor(tenant, path.source, source);
  if (secrets !== undefined) return secrets;
  const detail = source.shared ? "this source is shared: post to /hooks/{source}" : "the tenant has no such source";
  throw new Refused("unknown-source", detail);
}

/** Finds the tenant of each business event that came to a shared source. */
export async function ownersIn(
  { tenants }: Service,
  path: HookPath,
  { events }: Reading,
): Promise<(event: SourceEvent) => string | undefined> {
  const business = events.filter((event): event is SourceEvent => !("cause" in event) && !event.feedback);
  const accounts = business.map((event) => event.accounts);
  const found = await lookUp(tenants.findByAccount(path.source, accounts));
  const owners = new Map(business.map((event, index) => [event, found[index]?.name]));
  return (event) => owners.get(event);
}

/** A tenant that is broken, or could not be looked up, may well exist: its provider must try again. */
async function lookUp<Found>(finding: Promise<Found>): Promise<Found> {
  try {
    return await finding;
  } catch (error) {
    throw new Refused("tenant-unavailable", "the tenant cannot be served just now", { fault: describeError(error) });
  }
}

function decode(segment: string): string {
  try {
    return segment.includes("%") ? decodeURIComponent(segment) : segment;
  } catch {
    return segment;
  }
}
