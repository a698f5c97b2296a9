import type { Duration } from "../duration.js";
import type { Delivery } from "../sources/source.js";
import type { Tenant } from "../tenant.js";

/** An event that a provider says that it has had. */
export interface Listed {
  /** The id and type that its webhook has. */
  id: string;
  type: string;
  /** Unix milliseconds. */
  time: number;
  /** What its webhook carried. It may cost a request. */
  fetch(): Promise<Pick<Delivery, "body" | "headers">>;
}

export interface Listing {
  /** Undefined for the one list of a shared source. */
  tenant: Tenant | undefined;
  /** The tenant's account at a shared source, where each account has a list. */
  account: string | undefined;
  /** From `since` up to, but not including, `until`, in Unix milliseconds. */
  since: number;
  until: number;
  /** The `next` of the page before. */
  page: string | null;
  signal: AbortSignal;
}

/** A provider's own list of the events that it sent, or tried to. */
export interface Archive {
  readonly provider: string;
  /** How often to look for missed events unasked. */
  readonly every: Duration | undefined;
  /** False when every tenant would get the same list, which is safe only with one tenant or a shared source. */
  readonly perTenant: boolean;
  /** On a shared source, each account has a list of its own. */
  readonly byAccount: boolean;
  /** One page, newest first. */
  list(listing: Listing): Promise<{ events: Listed[]; next: string | null }>;
}
