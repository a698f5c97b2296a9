import { setTimeout as sleep } from "node:timers/promises";
import { Semaphore, type Keep } from "@oncepost/core/semaphore";
import type { Amendment } from "@oncepost/runtime/store/operations";
import { laneKey, type Lane, type Reserved } from "@oncepost/runtime/store/queue";
import type { Dispatcher, Route } from "./context.js";
import { prepare } from "./prepare.js";
import { sendFirst, takeTurn } from "./send.js";

/** The most operations in one round, which loads their records together. */
const ROUND_OPERATIONS = 400;
const ROUNDS_PER_LANE = 4;
/** In the rounds of all lanes, so that memory does not follow the backlog when many accounts have mail due. */
const OPERATIONS_AT_ONCE = 4000;
/** Until a lane has shown that its mail can share requests. Mail that cannot is often large, too. */
const FIRST_PER_REQUEST = 10;
/** A round whose records take longer than this stops counting against its account, which other tenants may share. */
const SLOW_RECORDS_MS = 250;
/** A request that has waited this long for its turn is dropped, and its operations are checked afresh. */
const FRESH_MS = 5000;
/** A round that found the records' owner down lasts this long, so that a backlog does not hammer it. */
const REST_MS = 1000;
/** Beyond this, the poll finds the work soon enough. */
const TIMER_MS = 2000;

interface Active {
  /** There may be due operations that no round has looked for yet. */
  due: boolean;
  draining: boolean;
  rounds: Semaphore;
}

/** Works through the lanes that have due operations. Lanes of one account take turns, and all share the room to prepare. */
export class Lanes {
  readonly #dispatcher: Dispatcher;
  readonly #active = new Map<string, Active>();
  /** How many operations a request took in each lane's last round. */
  readonly #perRequest = new Map<string, number>();
  readonly #room = new Semaphore(() => OPERATIONS_AT_ONCE);

  constructor(dispatcher: Dispatcher) {
    this.#dispatcher = dispatcher;
  }

  wake(lane: Lane, inMs = 0): void {
    if (inMs > 0) {
      if (inMs < TIMER_MS) setTimeout(() => this.wake(lane), inMs + 2).unref();
      return;
    }
    const key = laneKey(lane);
    const active = this.#active.get(key) ?? {
      due: true,
      draining: false,
      rounds: new Semaphore(() => ROUNDS_PER_LANE),
    };
    this.#active.set(key, active);
    active.due = true;
    if (!active.draining) this.#dispatcher.detach("dispatch", this.#drain(lane, active));
  }

  async #drain(lane: Lane, active: Active): Promise<void> {
    const { service, pauses } = this.#dispatcher;
    active.draining = true;
    try {
      while (active.due && !service.stopping.aborted) {
        const route = this.#dispatcher.route(lane);
        if (!route || pauses.holds(route)) return;
        await this.#startRound(route, active);
      }
    } finally {
      active.draining = false;
      this.#forgetIfIdle(lane, active);
    }
  }

  /** Waits for the lane's turn and reserves what can start soon. The round then goes on by itself. */
  async #startRound(route: Route, active: Active): Promise<void> {
    const { lane, limiter, effect } = route;
    await active.rounds.take();
    const fairShare = Math.ceil(limiter.breadth / (2 + limiter.ahead.waiting));
    const perRequest = Math.min(effect.batchSize, this.#perRequest.get(laneKey(lane)) ?? FIRST_PER_REQUEST);
    const requests = Math.min(fairShare, Math.ceil(ROUND_OPERATIONS / perRequest));
    const keep = await limiter.ahead.hold(requests);
    const most = requests * perRequest;
    const keepRoom = await this.#room.hold(most);
    const end = (): void => {
      keep(0);
      keepRoom(0);
      active.rounds.give();
      this.#forgetIfIdle(lane, active);
    };

    if (this.#dispatcher.service.stopping.aborted) return end();
    active.due = false;
    const payloads = this.#dispatcher.payloadReaders.has(route.step);
    const reserved = await this.#dispatcher.reserve({ ...lane, most, payloads }).catch((error: unknown) => {
      end();
      throw error;
    });
    if (reserved.length === 0) return end();
    // Large payloads can cut a round short, so only an empty one proves that nothing is left.
    if (reserved.length === most || reserved.some(({ event }) => (event.payload?.length ?? 0) > 16_384))
      active.due = true;
    keepRoom(reserved.length);
    // A round that waits for its records or its account must not hold up the other accounts.
    const waited = setTimeout(keepRoom, SLOW_RECORDS_MS, 0);
    keep(Math.ceil(reserved.length / perRequest));
    const round = this.#round(route, reserved, payloads, keep, keepRoom).finally(() => clearTimeout(waited));
    this.#dispatcher.detach("dispatch", round.finally(end));
  }

  /** Ends when each of its operations has started, or is back in the queue. */
  async #round(route: Route, reserved: Reserved[], payloads: boolean, keep: Keep, keepRoom: Keep): Promise<void> {
    const dispatcher = this.#dispatcher;
    const slow = setTimeout(keep, SLOW_RECORDS_MS, 0);
    const { attempts, amendments, unavailable, perRequest } = await prepare(dispatcher, route, reserved).finally(() =>
      clearTimeout(slow),
    );
    if (perRequest) this.#perRequest.set(laneKey(route.lane), perRequest);
    const putBack = (some: Reserved[]): Promise<void> =>
      this.#amend(
        route,
        some.map((seen) => ({ id: seen.id, seen })),
        0,
      );
    // What was made without a payload that it wanted is void. This happens once for each step.
    if (!payloads && dispatcher.payloadReaders.has(route.step)) return putBack(reserved);
    const deadline = Date.now() + FRESH_MS;
    let waiting = attempts.length;
    keep(waiting);
    keepRoom(reserved.length - amendments.length);
    const starting = attempts.map(async (attempt) => {
      const granted = await takeTurn(dispatcher, route, deadline);
      keep(--waiting);
      if (granted) return dispatcher.detach("send", sendFirst(dispatcher, route, attempt));
      const ids = new Set(attempt.operations.map(({ id }) => id));
      await putBack(reserved.filter(({ id }) => ids.has(id)));
    });
    await Promise.all([...starting, this.#amend(route, amendments), unavailable && sleep(REST_MS)]);
  }

  /** Stores why operations are not going out now, and wakes the lane for the first that is due again. */
  async #amend({ lane }: Route, amendments: Amendment[], wakeInMs = Infinity): Promise<void> {
    if (amendments.length === 0) return;
    await this.#dispatcher.amend(amendments);
    for (const { state } of amendments) if (state) this.#dispatcher.metrics.operations.inc({ state });
    this.wake(lane, Math.min(wakeInMs, ...amendments.map(({ inMs }) => inMs ?? Infinity)));
  }

  #forgetIfIdle(lane: Lane, active: Active): void {
    if (!active.draining && active.rounds.idle) this.#active.delete(laneKey(lane));
  }
}
