import { setTimeout as sleep } from "node:timers/promises";
import { obtain } from "@oncepost/core/collections";
import { describeError } from "@oncepost/core/config/error";
import { backoff, milliseconds } from "@oncepost/core/duration";
import { digest } from "@oncepost/core/identity";
import type { Feedback } from "@oncepost/core/projections/feedback";
import { ownFeedback } from "@oncepost/runtime/envelopes";
import { eventPublisher } from "@oncepost/runtime/kafka/event-publisher";
import {
  dropInquiries,
  returnInquiries,
  sweepAccepted,
  takeInquiries,
  type Inquiry,
} from "@oncepost/runtime/store/inquiries";
import { dueLanes, laneKey } from "@oncepost/runtime/store/queue";
import type { Counter } from "prom-client";
import type { Dispatcher, Route } from "./context.js";

const LONGEST_POLL_MS = 10_000;
/** Inquiries that a lane makes before the account's other lanes have their turn. */
const TURN = 20;
/** How long an inquiry waits for a moment when no send wants the account. */
const PATIENCE_MS = 2000;
/** The pause between inquiries while the account's rate is not known. */
const UNKNOWN_GAP_MS = 250;
const LONGEST_REST_MS = 3_600_000;

interface Account {
  /** Its lanes with due inquiries, in the order of their turns. */
  turns: Map<string, Route>;
  working: boolean;
  failures: number;
  restsUntil: number;
}

/** Asks providers about accepted mail that has had no final feedback. The answers enter as feedback, marked as such. */
export function reconcileMail(dispatcher: Dispatcher): void {
  const { db, config, service } = dispatcher;
  if (config.reconcile === false) return;
  const afterMs = milliseconds(config.reconcile?.after ?? "1h");
  const untilMs = milliseconds(config.reconcile?.until ?? "3d");
  const reconciler = new Reconciler(dispatcher);
  service.loop("reconcile mail", async () => {
    const [more, lanes] = await db.transaction(
      (tx) => Promise.all([sweepAccepted(tx, afterMs, untilMs), dueLanes(tx, "inquiries")]),
      { byKey: true, atOnce: true },
    );
    for (const lane of lanes) {
      try {
        const route = dispatcher.route(lane);
        if (route?.effect.status) reconciler.offer(route);
        else if (route) while (await dropInquiries(db, lane));
      } catch (error) {
        // One tenant's missing key must not stop the others. Its sends say so louder.
        service.log.debug(`Mail is not reconciled: ${describeError(error)}`);
      }
    }
    return more ? 0 : Math.min(afterMs / 4 + 100, LONGEST_POLL_MS);
  });
}

/** Makes one inquiry at a time for each account, at half its rate at most, and only while no send is waiting. */
class Reconciler {
  readonly #dispatcher: Dispatcher;
  readonly #accounts = new Map<string, Account>();
  readonly #publish: ReturnType<typeof eventPublisher>;
  readonly #inquiries: Counter<"result">;

  constructor(dispatcher: Dispatcher) {
    const { service } = dispatcher;
    this.#dispatcher = dispatcher;
    this.#publish = eventPublisher(service);
    this.#inquiries = service.metrics.counter("inquiries_total", "Look-ups of mail with no final feedback.", [
      "result",
    ]);
  }

  offer(route: Route): void {
    const account = obtain(this.#accounts, route.account, () => ({
      turns: new Map(),
      working: false,
      failures: 0,
      restsUntil: 0,
    }));
    account.turns.set(laneKey(route.lane), route);
    if (account.working || Date.now() < account.restsUntil) return;
    account.working = true;
    this.#dispatcher.detach(
      "reconcile mail",
      this.#work(account).finally(() => (account.working = false)),
    );
  }

  async #work(account: Account): Promise<void> {
    const { db, service } = this.#dispatcher;
    // A lane that is put back while this runs comes round again, last.
    for (const [key, route] of account.turns) {
      account.turns.delete(key);
      if (service.stopping.aborted || Date.now() < account.restsUntil) return;
      if (this.#dispatcher.pauses.holds(route)) continue;
      const { due, open } = await db.transaction((tx) => takeInquiries(tx, route.lane, TURN), { byKey: true });
      try {
        while (open.length > 0 && Date.now() >= account.restsUntil && (await this.#awaitTurn(route))) {
          await this.#inquire(account, route, open.shift()!);
        }
      } finally {
        if (open.length > 0) await returnInquiries(db, open);
      }
      if (due === TURN && open.length === 0) account.turns.set(key, route);
    }
  }

  /** Resolves true with a call of the limiter's in hand. */
  async #awaitTurn(route: Route): Promise<boolean> {
    const { pauses, service } = this.#dispatcher;
    const { limiter } = route;
    await this.#pause(2 * limiter.gapMs || UNKNOWN_GAP_MS);
    const deadline = Date.now() + PATIENCE_MS;
    while (!service.stopping.aborted && Date.now() < deadline && !pauses.holds(route)) {
      if (limiter.spare) return limiter.acquire(deadline);
      await this.#pause(20);
    }
    return false;
  }

  async #inquire(account: Account, { effect, limiter, lane }: Route, { id, providerId }: Inquiry): Promise<void> {
    const { config, service } = this.#dispatcher;
    let answer: Feedback[];
    try {
      answer = await effect.status!(
        providerId,
        AbortSignal.any([service.stopping, AbortSignal.timeout(effect.timeoutMs)]),
      );
    } catch {
      // Many keys may only send. Such an account is asked ever more seldom, and its sends are never paused for it.
      const restMs = backoff(++account.failures, config.retry.firstMs, LONGEST_REST_MS);
      account.restsUntil = Date.now() + restMs;
      this.#inquiries.inc({ result: "failed" });
      if (account.failures === 1)
        service.log.warn(
          { provider: effect.provider },
          "Mail cannot be looked up at its provider. The key may be unable to read.",
        );
      return;
    } finally {
      limiter.release();
    }
    account.failures = 0;
    // Opens and clicks are counted, and one that is looked up could not be told from its own webhook.
    const facts = answer.filter(({ kind }) => kind !== "opened" && kind !== "clicked");
    this.#inquiries.inc({ result: facts.length > 0 ? "answered" : "nothing" });
    await this.#publish(
      facts.map((fact) =>
        ownFeedback(lane.tenant, "reconciliation", digest(id, fact.kind, fact.recipient ?? ""), {
          ...fact,
          operationId: id,
        }),
      ),
    );
  }

  #pause(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.#dispatcher.service.stopping }).catch(() => undefined);
  }
}
