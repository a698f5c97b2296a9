import { setTimeout as sleep } from "node:timers/promises";
import { Faults } from "./faults.js";
import { HANG_UP, serve, type Incoming, type Listening, type Outgoing, type Response } from "./server.js";

export interface Order {
  id: string;
  state: "pending" | "paid" | "canceled";
  customerId: string;
  email: string;
  name: string;
  currency: string;
  /** In Stripe's minor units. */
  total: number;
  items: { name: string; quantity: number }[];
}

export interface Ticket {
  id: string;
  idempotencyKey: string | undefined;
  body: Record<string, unknown>;
}

export interface ShopRequest extends Pick<Incoming, "method" | "path" | "headers"> {
  /** The orders that it asks for. */
  ids: string[];
}

/** `hang` waits for `faults.release()`, and `fail` is a 500. The last two strike after the work is done. */
export type ShopFault = "hang" | "fail" | "create-then-hang" | "create-then-hang-up";

export interface ShopOptions {
  /** A free one by default. */
  port?: number;
  latencyMs?: number;
  /** Keeps no log of requests, for long runs. */
  countsOnly?: boolean;
  /** Makes up an order that `orders` does not hold, so that a long run need not store them. */
  order?(id: string): Order | undefined;
}

export interface FakeShop extends Listening {
  orders: Map<string, Order>;
  tickets: Ticket[];
  requests: ShopRequest[];
  counts: { requests: number };
  faults: Faults<ShopFault, ShopRequest>;
  /** Adds an order, or changes the given fields of one. */
  put(order: Partial<Order> & { id: string }): Order;
}

/** A paid order. */
export function sampleOrder(id: string): Order {
  return {
    id,
    state: "paid",
    customerId: `cus_${id}`,
    email: `${id}@example.com`,
    name: "Ada Example",
    currency: "usd",
    total: 4200,
    items: [{ name: "Teapot", quantity: 1 }],
  };
}

const MOST_IDS = 100;

export async function startShop(options: ShopOptions = {}): Promise<FakeShop> {
  const orders = new Map<string, Order>();
  const tickets: Ticket[] = [];
  const ticketsByKey = new Map<string | undefined, Ticket>();
  const requests: ShopRequest[] = [];
  const counts = { requests: 0 };
  const faults = new Faults<ShopFault, ShopRequest>();

  async function handle(incoming: Incoming): Promise<Response> {
    const { method, path, headers, query } = incoming;
    const request = { method, path, headers, ids: query.get("ids")?.split(",") ?? [] };
    counts.requests++;
    if (!options.countsOnly) requests.push(request);

    const fault = faults.next(request);
    if (fault === "fail") return { status: 500, body: { error: "The shop is down." } };
    if (fault === "hang") await faults.stall();
    if (options.latencyMs) await sleep(options.latencyMs);
    const answer = route(incoming, request.ids);
    if (fault === "create-then-hang") await faults.stall();
    return fault === "create-then-hang-up" ? HANG_UP : answer;
  }

  function route(incoming: Incoming, ids: string[]): Outgoing {
    switch (`${incoming.method} ${incoming.path}`) {
      case "GET /orders":
        if (ids.length > MOST_IDS) throw new Error(`Ask for at most ${MOST_IDS} orders.`);
        return { status: 200, body: ids.flatMap((id) => orders.get(id) ?? options.order?.(id) ?? []) };
      case "POST /tickets":
        return { status: 201, body: { id: openTicket(incoming).id } };
      case "GET /tickets": {
        const filters = [...incoming.query];
        const found = tickets.filter(({ body }) => filters.every(([field, value]) => body[field] === value));
        return { status: 200, body: found.map(({ id }) => ({ id })) };
      }
      default:
        return { status: 404, body: { error: "Not found." } };
    }
  }

  function openTicket({ headers, body }: Incoming): Ticket {
    const idempotencyKey = headers["idempotency-key"]?.toString();
    const earlier = ticketsByKey.get(idempotencyKey);
    if (earlier) return earlier;
    const ticket = { id: `T-${1001 + tickets.length}`, idempotencyKey, body: JSON.parse(body.toString()) };
    tickets.push(ticket);
    if (idempotencyKey) ticketsByKey.set(idempotencyKey, ticket);
    return ticket;
  }

  function put(given: Partial<Order> & { id: string }): Order {
    const order = { ...(orders.get(given.id) ?? sampleOrder(given.id)), ...given };
    orders.set(order.id, order);
    return order;
  }

  return { ...(await serve(options.port ?? 0, handle)), orders, tickets, requests, counts, faults, put };
}
