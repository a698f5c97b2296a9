import type { KeyPart } from "../identity.js";
import type { Tenant } from "../tenant.js";
import type { Event, Untyped } from "./rule.js";

export interface LoadContext {
  tenant: Tenant;
  signal: AbortSignal;
}

/** Loads one kind of record from its owner. */
export interface Loader<Rec = Untyped> {
  /** The most ids in one call to `load`. */
  readonly batchSize: number;
  /** The most calls to `load` at once, for each tenant. */
  readonly concurrency: number;
  /** False when every tenant would get the same answers, which is safe only with one tenant. */
  readonly perTenant: boolean;
  /** Strangers wrote these records, as with inbound mail, so an address in one needs the same opt-in as an event's. */
  readonly untrusted: boolean;
  /** The records that exist, by id. */
  load(ids: readonly string[], context: LoadContext): Promise<Map<string, Rec>>;
  /** Says which record an event names. */
  by<Payload = Untyped>(id: (event: Event<Payload>) => KeyPart | null | undefined): RecordOf<Rec, Payload>;
}

export interface RecordOf<Rec = Untyped, Payload = Untyped> {
  readonly loader: Loader<Rec>;
  id(event: Event<Payload>): KeyPart | null | undefined;
}

/** Thrown by a loader when an id is at fault. Anything else that it throws means that the owner is down. */
export class BadRecord extends Error {
  override readonly name = "BadRecord";
}

export type LoaderOptions<Rec> = Pick<Loader<Rec>, "load"> & Partial<Omit<Loader<Rec>, "load" | "by">>;

export function loader<Rec>(options: LoaderOptions<Rec>): Loader<Rec> {
  const made: Loader<Rec> = {
    batchSize: options.batchSize ?? 100,
    concurrency: options.concurrency ?? 8,
    perTenant: options.perTenant ?? true,
    untrusted: options.untrusted ?? false,
    load: options.load,
    by: (id) => ({ loader: made, id }),
  };
  return made;
}
