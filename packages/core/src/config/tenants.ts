import { setImmediate as pause } from "node:timers/promises";
import { own } from "../collections.js";
import { backoff, milliseconds } from "../duration.js";
import { isObject } from "../json.js";
import type { Tenant, TenantOptions, Tenants } from "../tenant.js";
import type { Config, TenantFunction, TenantQuestion } from "./config.js";
import { describeError } from "./error.js";
import { checkSecrets, isTenantName } from "./tenant-check.js";
import { accountKey, accountKeys, Directory, type Entry } from "./tenant-directory.js";

/** What `onError` gets for a name when the tenant function itself fails. */
const ALL_TENANTS = "*";

const LIST_TIMEOUT_MS = 30_000;
/** Leaves the ingress time to answer inside the 3 s that Slack allows. */
const LOOK_UP_TIMEOUT_MS = 1500;
/** Anyone can make up a URL, so this many look-ups may be running or less than a second old. */
const MAX_LOOK_UPS = 50;
const LOOK_UP_REST_MS = 1000;
const TENANTS_PER_TURN = 200;

export interface TenantHooks {
  /** Told when a tenant breaks, once for each fault, and each time the tenant function fails. */
  onError(name: string, error: Error): void;
}

type Question = Omit<TenantQuestion, "signal">;

interface Feed {
  /** Asks about one tenant, and enters the answer in the directory. */
  lookUp(question: Question): Promise<void>;
  close(): void;
}

/** A mistake in a tenant that the config lists throws. One in a tenant from a function disables only that tenant. */
export async function openTenants(config: Config, hooks: TenantHooks): Promise<Tenants> {
  for (const [name, source] of Object.entries(config.sources)) {
    if (source.shared) checkSecrets(name, source, source.secret ?? []);
  }
  if (typeof config.tenants === "function") {
    const directory = new Directory(config, hooks.onError);
    return view(directory, await follow(config.tenants, directory, config, hooks));
  }
  const directory = new Directory(config, (_, fault) => {
    throw fault;
  });
  for (const [name, options] of Object.entries(config.tenants)) directory.put(name, options, 0);
  return view(directory, undefined);
}

function view(directory: Directory, feed: Feed | undefined): Tenants {
  return {
    get: (name) => directory.named(name)?.tenant,
    async find(name) {
      if (isTenantName(name) && !directory.named(name)?.tenant) await feed?.lookUp({ name });
      return working(directory.named(name));
    },
    async findByAccount(source, accounts) {
      const ids = [...new Set(accounts.filter((some) => !directory.owning(source, some)?.tenant).flat())];
      if (ids.length > 0) await feed?.lookUp({ account: { source, ids } });
      return accounts.map((some) => working(directory.owning(source, some)));
    },
    all: () => [...directory.entries()].flatMap(({ tenant }) => tenant ?? []),
    close: () => feed?.close(),
  };
}

function working(entry: Entry | undefined): Tenant | undefined {
  if (entry?.fault) throw entry.fault;
  return entry?.tenant;
}

/** Keeps the directory in step with the tenant function. While that fails, the tenants already known carry on. */
async function follow(list: TenantFunction, directory: Directory, config: Config, hooks: TenantHooks): Promise<Feed> {
  const everyMs = milliseconds(config.refreshTenants ?? "1m");
  const recent = new Map<string, Promise<void>>();
  let timer: NodeJS.Timeout | undefined;
  let closed = false;
  let failures = 0;

  async function ask(question: Question, timeoutMs: number): Promise<Record<string, TenantOptions>> {
    try {
      return await askWithin(timeoutMs, (signal) => list({ ...question, signal }));
    } catch (cause) {
      const error = new Error(`The tenant function failed: ${describeError(cause)}`, { cause });
      hooks.onError(ALL_TENANTS, error);
      throw error;
    }
  }

  async function refresh(): Promise<void> {
    const askedAt = performance.now();
    const answer = await ask({}, LIST_TIMEOUT_MS).catch(() => undefined);
    failures = answer ? 0 : failures + 1;
    for (const [index, [name, options]] of Object.entries(answer ?? {}).entries()) {
      directory.put(name, options, askedAt);
      if (index % TENANTS_PER_TURN === TENANTS_PER_TURN - 1) await pause();
    }
    if (answer) for (const entry of directory.entries()) if (entry.askedAt < askedAt) directory.remove(entry);
    if (!closed) timer = setTimeout(() => void refresh(), answer ? everyMs : backoff(failures, 1000, everyMs)).unref();
  }

  async function enter(question: Question): Promise<void> {
    const askedAt = performance.now();
    const answer = await ask(question, LOOK_UP_TIMEOUT_MS);
    for (const name of namesAskedFor(question, answer)) directory.put(name, answer[name]!, askedAt);
  }

  function lookUp(question: Question): Promise<void> {
    const key = JSON.stringify(question);
    const earlier = recent.get(key);
    if (earlier) return earlier;
    if (recent.size >= MAX_LOOK_UPS) return Promise.reject(new Error("Too many tenants are being looked up at once."));
    const running = enter(question);
    recent.set(key, running);
    const rest = (): void => void setTimeout(() => recent.delete(key), LOOK_UP_REST_MS).unref();
    running.then(rest, rest);
    return running;
  }

  await refresh();
  return {
    lookUp,
    close() {
      closed = true;
      clearTimeout(timer);
    },
  };
}

/** A function may answer any question with every tenant, and checking them all would make a look-up slow. */
function namesAskedFor({ name, account }: Question, answer: Record<string, TenantOptions>): string[] {
  if (!account) return name !== undefined && own(answer, name) ? [name] : [];
  const wanted = new Set(account.ids.map((id) => accountKey(account.source, id)));
  return Object.keys(answer).filter((one) => accountKeys(answer[one]).some((key) => wanted.has(key)));
}

/** Gives up on time even when the function ignores its signal. */
export async function askWithin(
  timeoutMs: number,
  call: (signal: AbortSignal) => ReturnType<TenantFunction>,
): ReturnType<TenantFunction> {
  const controller = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => {
      reject(new Error(`it gave no answer in ${timeoutMs} ms`));
      controller.abort();
    }, timeoutMs);
  });
  const answer = await Promise.race([(async () => call(controller.signal))(), late]).finally(() => clearTimeout(timer));
  // A list or a Map would read as no tenants at all, and their webhooks would be answered 404.
  if (!isObject(answer) || Symbol.iterator in answer) throw new Error("it must give an object of tenants by name");
  return answer;
}
