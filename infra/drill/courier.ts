import { signDelivery, sources } from "@oncepost/core/index";
import { Pool } from "undici";
import type { Books } from "./books.js";
import type { Fleet, Instance } from "./fleet.js";
import { SECRETS } from "./terms.js";
import type { Webhook } from "./webhooks.js";

const SOURCES = { stripe: sources.stripe(), resend: sources.resend() };
/** Requests in flight to one ingress. */
const CONNECTIONS = 200;
const ANSWER_MS = 4000;
const RETRY_MS = 300;

interface Delivery {
  webhook: Webhook;
  onAnswered?(): void;
}

interface Route {
  pool: Pool;
  open: number;
}

/** Posts webhooks as a provider behind a load balancer would: each again and again, until it is answered 200. */
export class Courier {
  /** Deliveries that have not been answered 200 yet. */
  unanswered = 0;
  readonly #fleet: Fleet;
  readonly #books: Books;
  readonly #later: (ms: number, act: () => void) => void;
  readonly #routes = new Map<Instance, Route>();
  readonly #waiting: Delivery[] = [];
  #closed = false;

  constructor(fleet: Fleet, books: Books, later: (ms: number, act: () => void) => void) {
    this.#fleet = fleet;
    this.#books = books;
    this.#later = later;
  }

  /** It leaves at the next `flush`. An urgent one jumps the line. */
  post(webhook: Webhook, { urgent, onAnswered }: { urgent?: boolean; onAnswered?(): void } = {}): void {
    this.unanswered++;
    this.#waiting[urgent ? "unshift" : "push"]({ webhook, onAnswered });
  }

  /** Sends what waits, each to the ingress that is least busy. */
  flush(): void {
    const routes = this.#closed ? [] : this.#fleet.ready("ingress").map((ingress) => this.#routeTo(ingress));
    const room = routes.reduce((sum, { open }) => sum + CONNECTIONS - open, 0);
    for (const delivery of this.#waiting.splice(0, room)) {
      const idlest = routes.reduce((one, other) => (other.open < one.open ? other : one));
      this.#send(idlest, delivery);
    }
  }

  /** Hangs up on every request in flight, and says how many there were. */
  cut(): number {
    const routes = [...this.#routes.values()];
    const open = routes.reduce((sum, route) => sum + route.open, 0);
    this.#routes.clear();
    for (const { pool } of routes) void pool.destroy();
    return open;
  }

  close(): void {
    this.#closed = true;
    this.cut();
  }

  #routeTo(ingress: Instance): Route {
    let route = this.#routes.get(ingress);
    if (!route) {
      const limits = { connections: CONNECTIONS, headersTimeout: ANSWER_MS, bodyTimeout: ANSWER_MS };
      this.#routes.set(ingress, (route = { pool: new Pool(ingress.url, limits), open: 0 }));
    }
    return route;
  }

  #send(route: Route, delivery: Delivery): void {
    const { order, part, id, tenant, source, body } = delivery.webhook;
    const signed = signDelivery(SOURCES[source], { secret: SECRETS[tenant], id, body });
    let stored = false;
    const end = (): void => {
      route.open--;
      if (stored) return this.#answered(delivery);
      this.#books.counts.retries++;
      this.#later(RETRY_MS, () => this.#waiting.push(delivery));
    };
    route.open++;
    this.#books.notePosted(order, part);
    // The lowest level of undici, as the generator shares its cores with all that it tests.
    route.pool.dispatch(
      { path: `/hooks/${tenant}/${source}`, method: "POST", headers: signed.headers, body: signed.body },
      {
        onRequestStart: () => undefined,
        onResponseStart: (_, status) => void (stored = status === 200),
        onResponseEnd: end,
        onResponseError: end,
      },
    );
  }

  #answered({ webhook, onAnswered }: Delivery): void {
    this.unanswered--;
    this.#books.counts.deliveries++;
    this.#books.noteAnswered(webhook.order, webhook.part);
    onAnswered?.();
  }
}
