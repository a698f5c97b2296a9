import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Answer } from "@oncepost/core/sources/source";
import type { Service } from "@oncepost/runtime/service/service";
import type { Stage } from "@oncepost/runtime/service/tracing";
import { Refused, STATUSES } from "./refusal.js";
import type { Rejections } from "./rejections.js";

const TICK_MS = 100;
/** Slack, the least patient provider, waits 3 s. */
const ANSWER_MS = 2700;
/** A body must bring this much in every such stretch, until it ends. */
const PACE = { bytes: 16 * 1024, ms: 5000 };
/** How long the rest of a refused body is read and dropped, so that its sender can finish and see our answer. */
const LINGER_MS = 5000;
/** The bodies of all deliveries in flight. */
const HELD_BYTES = 256 * 1024 * 1024;
const JSON_TYPE = { "content-type": "application/json" };

/** One request, from its first byte to our answer. */
export interface Exchange {
  readonly id: string;
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  /** Empty until they are known to exist, so that strangers cannot make up labels. */
  tenant: string;
  source: string;
  /** How much of the body has come, and all of it once it has. */
  bytes: number;
  body: Buffer | undefined;
  receivedAt: number;
  /** What it counts against the bound on memory. */
  held: number;
  /** `bytes` when the pace was last met, and the ticks since. */
  paced: number;
  ticks: number;
  /** Its place among the open exchanges, or -1 once it is answered. */
  place: number;
  /** Its span, once it is verified and if an SDK is loaded. */
  stage: Stage | undefined;
}

/** The deliveries in flight. It bounds their memory and time with one timer, and answers each exactly once. */
export class Exchanges {
  readonly #service: Service;
  readonly #rejections: Rejections;
  /** Not a Set: its outgrown tables would keep each answered request alive until a full collection. */
  readonly #open: Exchange[] = [];
  #held = 0;

  constructor(service: Service, rejections: Rejections) {
    this.#service = service;
    this.#rejections = rejections;
    const timer = setInterval(() => this.#tick(), TICK_MS);
    service.onStop(() => clearInterval(timer));
  }

  open(request: IncomingMessage, response: ServerResponse): Exchange {
    const exchange: Exchange = {
      id: randomUUID(),
      request,
      response,
      tenant: "",
      source: "",
      bytes: 0,
      body: undefined,
      receivedAt: 0,
      held: 0,
      paced: 0,
      ticks: 0,
      place: this.#open.length,
      stage: undefined,
    };
    this.#open.push(exchange);
    return exchange;
  }

  isOpen(exchange: Exchange): boolean {
    return exchange.place >= 0;
  }

  /** Counts memory against the bound until the exchange ends. Throws when there is no room. */
  hold(exchange: Exchange, bytes: number): void {
    if (this.#held + bytes > HELD_BYTES) throw new Refused("overloaded", "too many bodies are being received");
    if (!this.isOpen(exchange)) return;
    exchange.held += bytes;
    this.#held += bytes;
  }

  accept(exchange: Exchange, answer: Answer): void {
    if (this.#close(exchange)) this.#send(exchange, 200, answer);
  }

  refuse(exchange: Exchange, refused: Refused): void {
    if (!this.#close(exchange)) return;
    const { request, id } = exchange;
    const status = STATUSES[refused.cause];
    const headers = {
      ...JSON_TYPE,
      ...(status === 503 && { "retry-after": "5" }),
      ...(status === 405 && { allow: "POST" }),
    };
    const body = JSON.stringify({ error: refused.detail, cause: refused.cause, delivery: id });
    this.#rejections.add(exchange, refused);
    this.#send(exchange, status, { headers, body });
    if (request.complete) return;
    request.removeAllListeners("data").resume();
    const linger = setTimeout(() => request.socket.destroy(), refused.cause === "too-slow" ? TICK_MS : LINGER_MS);
    request.once("end", () => clearTimeout(linger));
    linger.unref();
  }

  #close(exchange: Exchange): boolean {
    if (!this.isOpen(exchange)) return false;
    const last = this.#open.pop()!;
    if (last !== exchange) this.#open[(last.place = exchange.place)] = last;
    exchange.place = -1;
    this.#held -= exchange.held;
    return true;
  }

  #send({ response, stage, id, tenant, source }: Exchange, status: number, { headers, body = "" }: Answer): void {
    stage?.end({ delivery: id, tenant, source, status }, status !== 200);
    // A busy connection would otherwise never turn idle, and would hold up shutdown.
    if (this.#service.stopping.aborted) response.shouldKeepAlive = false;
    response.writeHead(status, { "content-length": Buffer.byteLength(body), ...headers }).end(body);
  }

  #tick(): void {
    const now = Date.now();
    for (const exchange of [...this.#open]) {
      if (exchange.body) {
        if (now - exchange.receivedAt < ANSWER_MS) continue;
        this.refuse(exchange, new Refused("unavailable", "the delivery could not be stored in time"));
      } else if (exchange.bytes - exchange.paced >= PACE.bytes) {
        exchange.paced = exchange.bytes;
        exchange.ticks = 0;
      } else if (++exchange.ticks * TICK_MS > PACE.ms) {
        // Ticks, not the clock: a pause of our own must not count against the sender.
        const detail = `the body came slower than ${PACE.bytes} bytes in ${PACE.ms / 1000} s`;
        this.refuse(exchange, new Refused("too-slow", detail));
      }
    }
  }
}

export function jsonAnswer(value: object): Answer {
  return { headers: JSON_TYPE, body: JSON.stringify(value) };
}
