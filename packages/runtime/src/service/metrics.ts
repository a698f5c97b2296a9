import { Router } from "express";
import { Counter, Gauge, Histogram, Registry } from "prom-client";

const SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600];

/** One service's Prometheus metrics. Names get the prefix `oncepost_`. No label may name a tenant. */
export class Metrics {
  readonly #registry = new Registry();

  constructor() {
    this.gauge("process_resident_bytes", "Resident memory.", [], (gauge) => gauge.set(process.memoryUsage.rss()));
  }

  counter<Label extends string>(name: string, help: string, labelNames: Label[] = []): Counter<Label> {
    return new Counter({ ...this.#common(name, help), labelNames });
  }

  /** `collect` sets the value when the metrics are read. */
  gauge<Label extends string>(
    name: string,
    help: string,
    labelNames: Label[] = [],
    collect?: (gauge: Gauge<Label>) => void | Promise<void>,
  ): Gauge<Label> {
    const gauge: Gauge<Label> = new Gauge({ ...this.#common(name, help), labelNames, collect: () => collect?.(gauge) });
    return gauge;
  }

  seconds<Label extends string>(name: string, help: string, labelNames: Label[] = []): Histogram<Label> {
    return new Histogram({ ...this.#common(`${name}_seconds`, help), labelNames, buckets: SECONDS });
  }

  routes(): Router {
    return Router().get("/metrics", async (_request, response) => {
      response.type(this.#registry.contentType).send(await this.#registry.metrics());
    });
  }

  #common(name: string, help: string): { name: string; help: string; registers: Registry[] } {
    return { name: `oncepost_${name}`, help, registers: [this.#registry] };
  }
}
