import { obtain } from "@oncepost/core/collections";
import type { Config } from "@oncepost/core/config/config";
import { describeError } from "@oncepost/core/config/error";
import type { Effect } from "@oncepost/core/effects/effect";
import { RecordReader } from "@oncepost/core/rules/reader";
import type { Rule } from "@oncepost/core/rules/rule";
import type { Step } from "@oncepost/core/rules/step";
import type { Tenant } from "@oncepost/core/tenant";
import { RestoreWatch } from "@oncepost/runtime/restore";
import { grouped } from "@oncepost/runtime/service/grouped";
import type { Service } from "@oncepost/runtime/service/service";
import { claim, finish, type Attempt, type Finish } from "@oncepost/runtime/store/attempts";
import type { Store } from "@oncepost/runtime/store/open";
import { amendUnsent, type Amendment } from "@oncepost/runtime/store/operations";
import { reserve, type Ask, type Lane, type Reserved } from "@oncepost/runtime/store/queue";
import type { Counter, Histogram } from "prom-client";
import { Limiter } from "./limiter.js";
import { Pauses } from "./pauses.js";
import type { SharedLimits } from "./shared-limits.js";

const FINISH_REST_MS = 50;

/** A lane, with what this instance's config says of it. */
export interface Route {
  lane: Lane;
  tenant: Tenant;
  rule: Rule;
  step: Step;
  effect: Effect<unknown>;
  account: string;
  limiter: Limiter;
}

/** What the dispatcher's steps share. Its writes are grouped, so many lanes and calls share each round trip. */
export interface Dispatcher extends Store {
  service: Service;
  config: Config;
  reader: RecordReader;
  pauses: Pauses;
  restore: RestoreWatch;
  /** The steps whose rule or template has been seen to read the event's payload. */
  payloadReaders: Set<Step>;
  metrics: {
    attempts: Counter<"provider" | "outcome">;
    operations: Counter<"state">;
    calls: Histogram<"provider">;
    delay: Histogram;
  };
  /** Undefined when this instance does not know the lane's tenant, rule or step. Another may. */
  route(lane: Lane): Route | undefined;
  wake(lane: Lane, inMs?: number): void;
  reserve(ask: Ask): Promise<Reserved[]>;
  amend(amendments: Amendment[]): Promise<void>;
  claim(attempt: Attempt): Promise<boolean>;
  finish(finish: Finish): Promise<void>;
  /** Shares its commit with those of a short while. */
  finishSoon(finish: Finish): Promise<void>;
  /** Runs work that nobody waits for. Shutdown does. */
  detach(what: string, work: Promise<unknown>): void;
}

export function createDispatcher(
  service: Service,
  store: Store,
  shared: SharedLimits | undefined,
  wake: Dispatcher["wake"],
): Dispatcher {
  const { config, tenants, metrics, log } = service;
  const { db } = store;
  const restore = new RestoreWatch(db);
  const limiters = new Map<string, Limiter>();
  // A count, since a Set's outgrown tables would keep each finished call alive until a full collection.
  let running = 0;
  let onIdle: (() => void) | undefined;
  service.onStop(() => running > 0 && new Promise<void>((resolve) => (onIdle = resolve)));

  function route(lane: Lane): Route | undefined {
    const rule = config.rules.find(({ id }) => id === lane.rule);
    const step = rule?.steps.find(({ name }) => name === lane.step);
    const tenant = tenants.get(lane.tenant);
    if (!tenant) tenants.find(lane.tenant).catch(() => undefined);
    if (!tenant || !rule || !step) return undefined;
    const effect = step.effect(tenant);
    const account = effect.account();
    const limiter = obtain(limiters, account, () => new Limiter(effect, service.stopping, shared?.shareOf(account)));
    limiter.effect = effect;
    return { lane, tenant, rule, step, effect, account, limiter };
  }

  function detach(what: string, work: Promise<unknown>): void {
    running++;
    work.then(ended, (error: unknown) => {
      log.warn(`Could not ${what}: ${describeError(error)}`);
      ended();
    });
  }

  function ended(): void {
    if (--running === 0) onIdle?.();
  }

  async function finishAll(finishes: Finish[]): Promise<never[]> {
    await db.transaction((tx) => finish(tx, finishes), { routine: true, atOnce: true });
    return [];
  }

  return {
    ...store,
    service,
    config,
    reader: new RecordReader(),
    pauses: new Pauses(db, config),
    metrics: {
      attempts: metrics.counter("attempts_total", "Calls to providers, by outcome.", ["provider", "outcome"]),
      operations: metrics.counter("operations_total", "Operations that dispatch moved to each state.", ["state"]),
      calls: metrics.seconds("provider_call", "How long providers take to answer.", ["provider"]),
      delay: metrics.seconds("acceptance_delay", "From an event's receipt to its operation's acceptance."),
    },
    restore,
    payloadReaders: new Set(),
    route,
    wake,
    detach,
    reserve: grouped((asks) => reserve(db, asks)),
    claim: grouped((attempts) => claim(db, attempts, restore.guard)),
    amend: grouped(async (lists: Amendment[][]) => {
      await db.transaction((tx) => amendUnsent(tx, lists.flat()), { byKey: true });
      return [];
    }),
    finish: grouped(finishAll),
    finishSoon: grouped(finishAll, FINISH_REST_MS),
  };
}
