import type { Effect, Reply } from "@oncepost/core/effects/effect";
import { Semaphore } from "@oncepost/core/semaphore";

/** Calls at once before the provider has said anything of its limits. Each reply allows one more. */
const FIRST_CALLS = 8;
/** Under a rate limit, requests are prepared only this far ahead, so that the rest gather into batches. */
const AHEAD_MS = 400;
const MOST_BATCHES_AHEAD = 16;
/** Timers are late by up to this much, which a high rate must be allowed to make up. */
const SLACK_MS = 5;

interface Waiter {
  deadline: number;
  answer(granted: boolean): void;
}

/** Keeps one provider account within its rate and concurrency. Callers are served in the order that they ask. */
export class Limiter {
  /** Requests that are being prepared, or are waiting for their turn. */
  readonly ahead: Semaphore;
  readonly #effect: Effect<unknown>;
  readonly #stopping: AbortSignal;
  #waiting: Waiter[] = [];
  #calls = 0;
  #replies = 0;
  #learnedGapMs = 0;
  #nextAt = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(effect: Effect<unknown>, stopping: AbortSignal) {
    this.#effect = effect;
    this.#stopping = stopping;
    this.ahead = new Semaphore(() => this.breadth);
  }

  /** How many requests it is worth having ready. */
  get breadth(): number {
    const most = this.#effect.batchSize > 1 ? MOST_BATCHES_AHEAD : this.#concurrency;
    return Math.max(2, Math.min(most, Math.ceil(AHEAD_MS / this.#gapMs)));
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
    if (reply) this.#learn(reply);
    this.#serve();
  }

  get #concurrency(): number {
    return Math.min(this.#effect.limits.concurrency, FIRST_CALLS + this.#replies);
  }

  get #gapMs(): number {
    return Math.max(this.#learnedGapMs, 1000 / (this.#effect.limits.perSecond ?? Infinity));
  }

  #learn({ rate, outcome }: Reply): void {
    this.#replies++;
    // A little under the limit, since requests do not arrive as evenly as they leave.
    if (rate) this.#learnedGapMs = (1.03 * rate.windowMs) / rate.limit;
    if (outcome.kind === "retry" && outcome.limited) {
      this.#nextAt = Math.max(this.#nextAt, Date.now() + (outcome.afterMs ?? rate?.resetMs ?? 1000));
    }
  }

  #serve(): void {
    const now = Date.now();
    while (
      this.#waiting.length > 0 &&
      this.#calls < this.#concurrency &&
      now >= this.#nextAt &&
      !this.#stopping.aborted
    ) {
      this.#calls++;
      this.#nextAt = Math.max(this.#nextAt, now - SLACK_MS) + this.#gapMs;
      this.#waiting.shift()!.answer(true);
    }
    if (this.#waiting.length === 0 || (this.#timer && this.#calls >= this.#concurrency)) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#tick(), now < this.#nextAt ? Math.min(this.#nextAt - now, 100) : 100);
  }

  #tick(): void {
    this.#timer = undefined;
    const now = this.#stopping.aborted ? Infinity : Date.now();
    for (const waiter of this.#waiting) if (waiter.deadline <= now) waiter.answer(false);
    this.#waiting = this.#waiting.filter(({ deadline }) => deadline > now);
    this.#serve();
  }
}
