import type { Effect, RateHint, Reply } from "@oncepost/core/effects/effect";
import { Semaphore } from "@oncepost/core/semaphore";
import { REPORT_LASTS_MS, type Share } from "./shared-limits.js";

/** Calls at once before the provider has said anything of its limits. Each reply allows one more. */
const FIRST_CALLS = 8;
/** Under a rate limit, requests are prepared only this far ahead, so that the rest gather into batches. */
const AHEAD_MS = 400;
const MOST_BATCHES_AHEAD = 16;
/** Timers are late by up to this much, which a high rate must be allowed to make up. */
const SLACK_MS = 5;
/** How soon to ask again while other instances have all the calls that the account allows. */
const CROWDED_MS = 20;
const TICK_MS = 100;
/** A longer wait is a pause instead, which operators can see and lift. */
export const LONGEST_HOLD_MS = 10_000;

interface Waiter {
  deadline: number;
  answer(granted: boolean): void;
}

/**
 * Keeps one provider account within its rate and concurrency: together with other instances while there is a share to
 * be had, and alone otherwise. Callers are served in the order that they ask.
 */
export class Limiter {
  /** Requests that are being prepared, or are waiting for their turn. */
  readonly ahead: Semaphore;
  /** Replaced when a tenant's settings change. */
  effect: Pick<Effect<unknown>, "limits" | "batchSize" | "keyWindowMs">;
  readonly #stopping: AbortSignal;
  readonly #share: Share | undefined;
  #waiting: Waiter[] = [];
  #calls = 0;
  #allowed = FIRST_CALLS;
  #learnedGapMs = 0;
  /** When the rate allows another call, and until when the provider has told us to wait. */
  #nextAt = 0;
  #heldUntil = 0;
  #crowdedUntil = 0;
  #reported = { calls: 0, at: 0 };
  #exchanging = false;
  #timer: NodeJS.Timeout | undefined;
  #timerAt = Infinity;

  constructor(effect: Limiter["effect"], stopping: AbortSignal, share?: Share) {
    this.effect = effect;
    this.#stopping = stopping;
    this.#share = share;
    this.ahead = new Semaphore(() => this.breadth);
  }

  /** How many requests it is worth having ready. */
  get breadth(): number {
    const most = this.effect.batchSize > 1 ? MOST_BATCHES_AHEAD : this.#concurrency;
    return Math.max(2, Math.min(most, Math.ceil(AHEAD_MS / this.gapMs)));
  }

  /** No send is waiting for its turn, so a call now would delay none. */
  get spare(): boolean {
    const free = this.#calls < this.#concurrency && Date.now() >= this.#opensAt;
    return free && this.#waiting.length === 0 && this.ahead.waiting === 0;
  }

  /** Resolves true when a call may start, which must then be released. False at the deadline, or at shutdown. */
  acquire(deadline: number): Promise<boolean> {
    return new Promise((answer) => {
      this.#waiting.push({ deadline, answer });
      this.#serve();
    });
  }

  release(reply?: Reply): void {
    this.#calls--;
    this.#crowdedUntil = 0;
    if (reply) this.#learn(reply);
    this.#serve();
  }

  learnRate({ limit, windowMs }: RateHint): void {
    // A little under the limit, since requests do not arrive as evenly as they leave.
    this.#learnedGapMs = (1.03 * windowMs) / limit;
  }

  get #concurrency(): number {
    return Math.min(this.effect.limits.concurrency, this.#allowed);
  }

  /** The least time between calls, or 0 while no rate is known. */
  get gapMs(): number {
    return Math.max(this.#learnedGapMs, 1000 / (this.effect.limits.perSecond ?? Infinity));
  }

  get #opensAt(): number {
    return Math.max(this.#nextAt, this.#heldUntil, this.#crowdedUntil);
  }

  #learn({ rate, outcome }: Reply): void {
    // With no key, each call that ends in doubt costs an operator's time, so an outage is probed one call at a time.
    const costly = outcome.kind === "unknown" && this.effect.keyWindowMs === 0;
    this.#allowed = costly ? Math.ceil(this.#concurrency / 2) : this.#allowed + 1;
    if (rate) this.learnRate(rate);
    if (outcome.kind === "retry" && outcome.limited) {
      this.#heldUntil = Math.max(
        this.#heldUntil,
        Date.now() + Math.min(outcome.afterMs ?? rate?.resetMs ?? 1000, LONGEST_HOLD_MS),
      );
    }
  }

  /** How many calls this instance's own view of the limits would start now. */
  #wanted(now: number): number {
    if (now < this.#opensAt || this.#stopping.aborted) return 0;
    return Math.max(0, Math.min(this.#waiting.length, this.#concurrency - this.#calls));
  }

  #serve(): void {
    const now = Date.now();
    if (!this.#share?.available()) this.#serveAlone(now);
    else if (!this.#exchanging && (this.#wanted(now) > 0 || this.#hasNews(now)))
      void this.#serveShared(this.#share, now);
    this.#arm(now);
  }

  #serveAlone(now: number): void {
    while (this.#wanted(now) > 0) {
      this.#nextAt = Math.max(this.#nextAt, now - SLACK_MS) + this.gapMs;
      this.#start(1);
    }
  }

  /** One exchange is under way at a time, so all that ask or finish meanwhile share the next. */
  async #serveShared(share: Share, now: number): Promise<void> {
    const [calls, wanted] = [this.#calls, this.#wanted(now)];
    const limits = { concurrency: this.effect.limits.concurrency, gapMs: this.gapMs, slackMs: SLACK_MS };
    this.#exchanging = true;
    const grant = await share.exchange({ calls, wanted, ...limits, holdMs: Math.max(0, this.#heldUntil - now) });
    this.#exchanging = false;
    if (grant) {
      const answeredAt = Date.now();
      this.#reported = { calls: calls + grant.calls, at: now };
      this.#start(Math.min(grant.calls, this.#wanted(answeredAt)));
      this.#nextAt = answeredAt + grant.waitMs;
      if (grant.calls < wanted && grant.waitMs === 0 && this.#calls >= calls)
        this.#crowdedUntil = answeredAt + CROWDED_MS;
    }
    this.#serve();
  }

  #hasNews(now: number): boolean {
    const { calls, at } = this.#reported;
    return calls !== this.#calls || (calls > 0 && now - at > REPORT_LASTS_MS / 5);
  }

  #start(count: number): void {
    this.#calls += count;
    for (const waiter of this.#waiting.splice(0, count)) waiter.answer(true);
  }

  /** Keeps a timer running while someone waits, or while other instances must keep hearing of our calls. */
  #arm(now: number): void {
    if (this.#waiting.length === 0 && !(this.#share && this.#calls > 0)) return;
    const opensAt = this.#opensAt;
    const at = Math.min(this.#waiting.length > 0 && opensAt > now ? opensAt : Infinity, now + TICK_MS);
    if (at >= this.#timerAt) return;
    clearTimeout(this.#timer);
    this.#timerAt = at;
    this.#timer = setTimeout(() => this.#tick(), at - now);
  }

  #tick(): void {
    this.#timerAt = Infinity;
    const now = this.#stopping.aborted ? Infinity : Date.now();
    for (const waiter of this.#waiting) if (waiter.deadline <= now) waiter.answer(false);
    this.#waiting = this.#waiting.filter(({ deadline }) => deadline > now);
    this.#serve();
  }
}
