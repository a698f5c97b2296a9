import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Config } from "@oncepost/core/config/config";
import { ConfigError, describeError } from "@oncepost/core/config/error";
import { backoff } from "@oncepost/core/duration";
import type { Tenants } from "@oncepost/core/tenant";
import express, { type Express } from "express";
import { Health } from "./health.js";
import type { Log } from "./log.js";
import { startLoop, type Loop, type LoopStep } from "./loop.js";
import { Metrics } from "./metrics.js";
import { portOf, portVariable, setting, type ServiceName } from "./settings.js";
import { Tracing } from "./tracing.js";

/** Answers a request without Express and returns true, or returns false to pass it on. */
export type PlainRoute = (request: IncomingMessage, response: ServerResponse) => boolean;

/** What every service stands on: its config, log, metrics, health routes, loops and orderly shutdown. */
export class Service {
  readonly name: ServiceName;
  readonly config: Config;
  readonly tenants: Tenants;
  readonly log: Log;
  readonly metrics = new Metrics();
  readonly health = new Health();
  readonly tracing: Tracing | undefined;
  readonly app: Express = express().disable("x-powered-by");
  readonly server: Server;
  /** Tried before Express, for a route too hot to afford it. */
  plainRoute: PlainRoute | undefined;
  readonly #stop = new AbortController();
  readonly #cleanups: (() => unknown)[] = [];
  #started = false;

  constructor(name: ServiceName, config: Config, tenants: Tenants, log: Log) {
    this.name = name;
    this.config = config;
    this.tenants = tenants;
    this.log = log;
    this.tracing = Tracing.open(name);
    this.onStop(() => this.tracing?.flush());
    this.health.readyWhen("started", () => this.#started && !this.stopping.aborted);
    this.app.use(this.health.routes(), this.metrics.routes(), (_request, response, next) => {
      if (this.#started) next();
      else
        response
          .status(503)
          .set("retry-after", "1")
          .json({ error: `The ${name} is starting.` });
    });
    // Longer than load balancers keep an idle connection, so that we never close one that they are about to use.
    const timeouts = { keepAliveTimeout: 75_000, headersTimeout: 10_000, connectionsCheckingInterval: 1000 };
    this.server = createServer(timeouts, (request, response) => {
      if (!this.plainRoute?.(request, response)) this.app(request, response);
    });
  }

  /** Aborts when shutdown begins. */
  get stopping(): AbortSignal {
    return this.#stop.signal;
  }

  /** Runs at shutdown, after the last request is answered: last registered, first run. */
  onStop(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  loop(name: string, step: LoopStep, mostBackoffMs?: number): Loop {
    const loop = startLoop(name, this.log, step, mostBackoffMs);
    this.onStop(() => loop.stop());
    return loop;
  }

  /** Tries until it works, so that a service may start before its servers. A ConfigError, or shutdown, ends it. */
  async persist<Result>(what: string, attempt: () => Promise<Result>): Promise<Result> {
    for (let failures = 1; ; failures++) {
      try {
        return await attempt();
      } catch (error) {
        if (error instanceof ConfigError || this.stopping.aborted) throw error;
        if (Number.isInteger(Math.log2(failures))) this.log.warn(`Waiting to ${what}: ${describeError(error)}`);
        await sleep(backoff(failures, 100, 1000));
      }
    }
  }

  /** Listens first, so that health is answered while `wire` waits for servers. */
  async start(wire: (service: Service) => Promise<void>): Promise<void> {
    const host = setting("ONCEPOST_HOST") ?? "127.0.0.1";
    const port = portOf(this.name);
    await once(this.server.listen({ host, port, backlog: 4096 }), "listening").catch((error: NodeJS.ErrnoException) => {
      const cause = error.code === "EADDRINUSE" ? "it is in use" : describeError(error);
      throw new ConfigError(
        `The ${this.name} cannot listen on ${host}:${port}: ${cause}. Set ${portVariable(this.name)}.`,
      );
    });
    const url = `http://${host.includes(":") ? `[${host}]` : host}:${(this.server.address() as AddressInfo).port}`;
    this.log.info({ url }, "listening");
    await wire(this);
    this.#started = true;
    this.log.info({ tracing: this.tracing && true }, "started");
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#closeServer();
    for (const cleanup of this.#cleanups.splice(0).reverse()) {
      try {
        await cleanup();
      } catch (error) {
        this.log.warn(`While stopping: ${describeError(error)}`);
      }
    }
    this.tenants.close();
    this.log.info("stopped");
  }

  async #closeServer(): Promise<void> {
    // A kept-alive connection turns idle only once its last answer is out, so look again until all are gone.
    const sweep = setInterval(() => this.server.closeIdleConnections(), 20);
    const deadline = setTimeout(() => this.server.closeAllConnections(), 5000);
    await new Promise((resolve) => this.server.close(resolve));
    clearInterval(sweep);
    clearTimeout(deadline);
  }
}
