import { setMaxListeners } from "node:events";
import { chunks, obtain } from "../collections.js";
import { describeError } from "../config/error.js";
import { Semaphore } from "../semaphore.js";
import type { Tenant } from "../tenant.js";
import { BadRecord, type LoadContext, type Loader } from "./records.js";

const BRIEF_MS = 1000;
const PATIENT_MS = 8000;
/** How long an owner that was slow or down is left out of brief reads. */
const TROUBLED_MS = 15_000;

/** Words that say nothing about any one id, whichever library or loader chose them. */
const OUTAGE = /no answer|time(d )?out|rate limit|\b(401|408|429|50[234]|E(CONN|NOTFOUND|AI_|HOST|PIPE)\w*|UND_\w+)\b/i;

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
  /** How many calls it has answered, and how many it had when each of these ids last failed alone. */
  answers: number;
  failedAt: Map<string, number>;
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
      answers: 0,
      failedAt: new Map(),
    }));
    const began = Date.now();
    if (patience === "brief" && began < owner.troubledUntil)
      return () => unavailable("it was slow or down just before");

    const limitMs = patience === "brief" ? BRIEF_MS : PATIENT_MS;
    const deadline = new AbortController();
    // Each call in flight listens to it.
    setMaxListeners(0, deadline.signal);
    const context = { tenant, signal: deadline.signal };
    const results = new Map<string, Loaded>();
    const call: Call = async (some) => {
      const records = await owner.calls.with(() => callUntilAborted(loader, some, context));
      owner.answers++;
      return records;
    };
    const timer = setTimeout(() => deadline.abort(new Error(`no answer within ${limitMs / 1000} s`)), limitMs);
    await Promise.all(
      chunks(ids, loader.batchSize).map(async (some) =>
        isolate({ call, owner, results }, some, await attempt(call, some)),
      ),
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

interface Search {
  call: Call;
  owner: Owner;
  results: Map<string, Loaded>;
}

/** Halves a failed batch to find the ids at fault. When both halves fail as an outage would, it is one. */
async function isolate(search: Search, ids: readonly string[], got: Attempt, ownerAnswers = false): Promise<void> {
  const { call, owner, results } = search;
  if (got instanceof Map) {
    for (const id of ids) results.set(id, got.has(id) ? { kind: "found", record: got.get(id) } : { kind: "missing" });
    return;
  }
  const reason = describeError(got.error);
  const outage = !isFault(got.error) && OUTAGE.test(reason);
  if (!outage && ids.length === 1 && (isFault(got.error) || ownerAnswers || failsAlone(owner, ids[0]!))) {
    results.set(ids[0]!, { kind: "error", reason: `the record could not be loaded: ${reason}` });
    return;
  }
  const halves = outage || ids.length === 1 ? [] : chunks(ids, Math.ceil(ids.length / 2));
  const tries = await Promise.all(halves.map((half) => attempt(call, half)));
  const someAnswered = tries.some((one) => one instanceof Map);
  if (someAnswered || tries.some((one) => !(one instanceof Map) && isFault(one.error))) {
    await Promise.all(halves.map((half, index) => isolate(search, half, tries[index]!, someAnswered)));
  } else {
    for (const id of ids) results.set(id, unavailable(reason));
  }
}

/** Whether the owner has answered for others since this id last failed. */
function failsAlone({ answers, failedAt }: Owner, id: string): boolean {
  const before = failedAt.get(id) ?? answers;
  if (failedAt.size >= 1000) failedAt.clear();
  failedAt.set(id, answers);
  return before < answers;
}

/** Trying again would not help: the loader said so, or has a bug. `fetch` reports an outage as a TypeError with a cause. */
function isFault(error: unknown): boolean {
  const { name, cause } = Object(error) as Error;
  return error instanceof BadRecord || (["TypeError", "RangeError", "ReferenceError"].includes(name) && !cause);
}

function unavailable(reason: string): Loaded {
  return { kind: "unavailable", reason: `the record's owner is unavailable: ${reason}` };
}
