import { join } from "node:path";
import { flood } from "../harness/load.ts";
import { numbers } from "../harness/orders.ts";
import type { Row } from "../harness/report.ts";
import { drained, now } from "../harness/time.ts";
import type { Trial } from "../harness/trial.ts";
import type { Variant } from "./variant.ts";

/** A part of the tour, with an installation of its own. */
export class Leg {
  readonly trial: Trial;
  readonly rows: Row[] = [];
  /** The usual small count: 200, unless --orders scales it. */
  readonly few: number;

  constructor(trial: Trial) {
    this.trial = trial;
    this.few = Math.max(10, Math.round(trial.bench.options.orders / 150));
  }

  /** Starts Oncepost, or starts it again, with a variant of the shop's config. Gives the time until it is ready. */
  async start(variant: Variant = {}): Promise<number> {
    await this.trial.stop();
    this.trial.env.ONCEPOST_CONFIG = join(import.meta.dirname, "oncepost.config.ts");
    this.trial.env.BENCH_VARIANT = JSON.stringify(variant);
    const startedAt = now();
    await this.trial.start();
    return now() - startedAt;
  }

  /** Measures a size, once to warm up and once for the record, and then ten times that size. */
  async compare(what: string, size: number, milliseconds: (size: number) => Promise<number>): Promise<void> {
    await milliseconds(size);
    this.note(what, size, await milliseconds(size), await milliseconds(10 * size));
  }

  note(what: string, size: number | undefined, small: number, large?: number): void {
    this.rows.push({ What: what, Size: size, ms: small, "ms at 10 times": large, Growth: large && large / small });
  }

  /** Posts a webhook for each of this many new orders. Gives the time until the last email. */
  async receipts(count: number, request: (order: number) => Buffer): Promise<number> {
    const { trial } = this;
    const { startedAt } = await flood(trial.ports.ingress, numbers(trial.orders(count)).map(request));
    const { lastAt } = await trial.served();
    await trial.settled();
    return lastAt - startedAt;
  }

  /** Posts deliveries that hold this many new events. Gives the time until all are stored. */
  async events(count: number, requests: Buffer[]): Promise<number> {
    const { storage, ports } = this.trial;
    const stored = (): Promise<number> => storage.number("select count(*) from oncepost.events");
    const wanted = (await stored()) + count;
    const { startedAt } = await flood(ports.ingress, requests);
    await drained("events missing", async () => wanted - (await stored()));
    return now() - startedAt;
  }
}
