import { chunks, obtain } from "../collections.js";
import { describeError } from "../config/error.js";
import { Semaphore } from "../semaphore.js";
import type { Tenant } from "../tenant.js";
import { BadRecord, type LoadContext, type Loader } from "./records.js";

const BRIEF_MS = 1000;
const PATIENT_MS = 8000;
/** How long an owner that was slow or down is left out of brief reads. */
const TROUBLED_MS = 15_000;

/** `brief` is for a batch that other tenants share: it waits a second, and not at all for an owner in trouble. */
export type Patience = "brief" | "patient";

export type Loaded =
  | { kind: "found"; record: unknown }
  | { kind: "missing" }
  /** The owner did not answer. Nothing is known about the record. */
  | { kind: "unavailable"; reason: string }
  /** The owner answers, but not for this id. */
  | { kind: "error"; reason: string };

interface Owner {
  calls: Semaphore;
  troubledUntil: number;
}

/** Loads records in batches, within one tenant, and keeps a bad id or a hanging owner from holding up the others. */
export class RecordReader {
  readonly #owners = new Map<Loader, Map<string, Owner>>();

  async read(
    tenant: Tenant,
    loader: Loader,
    ids: readonly string[],
    patience: Patience,
  ): Promise<(id: string) => Loaded> {
    const owners = obtain(this.#owners, loader, () => new Map());
    const owner = obtain(owners, tenant.name, () => ({
      calls: new Semaphore(() => loader.concurrency),
      troubledUntil: 0,
    }));
    const began = Date.now();
    if (patience === "brief" && began < owner.troubledUntil)
      return () => unavailable("it was slow or down just before");

    const limitMs = patience === "brief" ? BRIEF_MS : PATIENT_MS;
    const deadline = new AbortController();
    const context = { tenant, signal: deadline.signal };
    const results = new Map<string, Loaded>();
    const call: Call = (some) => owner.calls.with(() => callUntilAborted(loader, some, context));
    const timer = setTimeout(() => deadline.abort(new Error(`no answer within ${limitMs / 1000} s`)), limitMs);
    await Promise.all(
      chunks(ids, loader.batchSize).map(async (some) => isolate(call, some, await attempt(call, some), results)),
    );
    clearTimeout(timer);

    owner.troubledUntil = Date.now() - began >= BRIEF_MS - 5 ? Date.now() + TROUBLED_MS : 0;
    return (id) => results.get(id)!;
  }
}

type Call = (ids: readonly string[]) => Promise<Map<string, unknown>>;
type Attempt = Map<string, unknown> | { error: unknown };

/** A loader that ignores its signal is left behind. */
function callUntilAborted(loader: Loader, ids: readonly string[], context: LoadContext): ReturnType<Call> {
  return new Promise((resolve, reject) => {
    const { signal } = context;
    signal.throwIfAborted();
    const abort = (): void => reject(signal.reason);
    const loading = loader.load(ids, context);
    signal.addEventListener("abort", abort);
    void loading.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

function attempt(call: Call, ids: readonly string[]): Promise<Attempt> {
  return call(ids).catch((error: unknown) => ({ error }));
}

/** Halves a failed batch to find the ids at fault. When both halves fail as an outage would, it is one. */
async function isolate(
  call: Call,
  ids: readonly string[],
  got: Attempt,
  results: Map<string, Loaded>,
  ownerAnswers = false,
): Promise<void> {
  if (got instanceof Map) {
    for (const id of ids) results.set(id, got.has(id) ? { kind: "found", record: got.get(id) } : { kind: "missing" });
    return;
  }
  const reason = describeError(got.error);
  if (ids.length === 1) {
    const atFault = isFault(got.error) || (ownerAnswers && !reason.startsWith("no answer"));
    results.set(
      ids[0]!,
      atFault ? { kind: "error", reason: `the record could not be loaded: ${reason}` } : unavailable(reason),
    );
    return;
  }
  const halves = chunks(ids, Math.ceil(ids.length / 2));
  const tries = await Promise.all(halves.map((half) => attempt(call, half)));
  const someAnswered = tries.some((one) => one instanceof Map);
  if (someAnswered || tries.some((one) => !(one instanceof Map) && isFault(one.error))) {
    await Promise.all(halves.map((half, index) => isolate(call, half, tries[index]!, results, someAnswered)));
  } else {
    for (const id of ids) results.set(id, unavailable(reason));
  }
}

/** Trying again would not help: the loader said so, or has a bug. `fetch` reports an outage as a TypeError with a cause. */
function isFault(error: unknown): boolean {
  const { name, cause } = Object(error) as Error;
  return error instanceof BadRecord || (["TypeError", "RangeError", "ReferenceError"].includes(name) && !cause);
}

function unavailable(reason: string): Loaded {
  return { kind: "unavailable", reason: `the record's owner is unavailable: ${reason}` };
}
