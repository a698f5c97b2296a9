import type { Config } from "@oncepost/core/config/config";
import { backoff } from "@oncepost/core/duration";
import type { Outcome } from "@oncepost/core/effects/effect";
import type { Database } from "@oncepost/runtime/store/database";
import { pauseAutomatically, type Pause } from "@oncepost/runtime/store/pauses";
import type { Route } from "./context.js";
import { LONGEST_HOLD_MS } from "./limiter.js";

/** Nothing is sent on a view of the pauses older than this, so that an operator's pause takes hold within it. */
const FRESH_MS = 2000;
const LONGEST_MS = 3_600_000;
const DOUBTS_IN_A_ROW = 3;

/** Which rules and mailers are paused, by an operator or by their provider's answers. */
export class Pauses {
  readonly #db: Database;
  readonly #firstMs: number;
  /** Our own pauses, which hold at once, with how many came in a row. */
  readonly #own = new Map<string, { count: number; until: number }>();
  readonly #doubts = new Map<string, number>();
  #stored = new Set<string>();
  #refreshedAt = 0;

  constructor(db: Database, config: Config) {
    this.#db = db;
    this.#firstMs = 2 * config.retry.firstMs;
  }

  refresh(pauses: readonly Pause[]): void {
    this.#stored = new Set(pauses.map(keyOf));
    this.#refreshedAt = Date.now();
  }

  holds(route: Route): boolean {
    const now = Date.now();
    if (now - this.#refreshedAt > FRESH_MS) return true;
    if (this.#stored.size === 0 && this.#own.size === 0) return false;
    const mailer = mailerOf(route);
    const rule: Pause = { kind: "rule", tenant: route.tenant.name, name: route.rule.id };
    const stored = [mailer, rule].some(
      (one) => this.#stored.has(keyOf(one)) || this.#stored.has(keyOf({ ...one, tenant: "" })),
    );
    return stored || now < (this.#own.get(keyOf(mailer))?.until ?? 0);
  }

  /** Pauses the mailer if this outcome calls for that, and then gives the promise of storing the pause. */
  hear(route: Route, outcome: Outcome): Promise<void> | undefined {
    if (outcome.kind === "accepted") {
      if (this.#own.size + this.#doubts.size === 0) return undefined;
      for (const map of [this.#own, this.#doubts]) map.delete(keyOf(mailerOf(route)));
    } else if (outcome.kind === "unknown" && route.effect.keyWindowMs === 0) {
      // With no key each of these waits for an operator, so an outage must not be fed the whole backlog.
      const key = keyOf(mailerOf(route));
      const doubts = (this.#doubts.get(key) ?? 0) + 1;
      this.#doubts.set(key, doubts);
      if (doubts >= DOUBTS_IN_A_ROW)
        return this.#pause(route, `calls keep ending in doubt: ${outcome.reason}`, undefined);
    } else if (
      outcome.kind === "pause" ||
      (outcome.kind === "retry" && outcome.limited && outcome.afterMs! > LONGEST_HOLD_MS)
    ) {
      return this.#pause(route, outcome.reason, outcome.afterMs);
    }
    return undefined;
  }

  /** Only for this tenant, since on a shared account the fault may be one sender's unverified domain. */
  async #pause(route: Route, reason: string, afterMs: number | undefined): Promise<void> {
    const mailer = mailerOf(route);
    const last = this.#own.get(keyOf(mailer)) ?? { count: 0, until: 0 };
    if (Date.now() < last.until) return;
    const forMs = Math.min(afterMs ?? backoff(last.count + 1, this.#firstMs, 60_000), LONGEST_MS);
    // It ends here as soon as it is stored, so that an operator can lift it early.
    const own = { count: last.count + 1, until: Date.now() + Math.min(forMs, FRESH_MS) };
    this.#own.set(keyOf(mailer), own);
    await pauseAutomatically(this.#db, mailer, reason, forMs);
  }
}

function mailerOf({ tenant, rule, step }: Route): Pause {
  return { kind: "mailer", tenant: tenant.name, name: step.mailer ?? `${rule.id}/${step.name}` };
}

function keyOf({ kind, tenant, name }: Pause): string {
  return `${kind}:${tenant}:${name}`;
}
