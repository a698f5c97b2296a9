import { randomUUID } from "node:crypto";
import { sha256 } from "@oncepost/core/sources/read";
import { storable } from "@oncepost/runtime/envelopes";
import type { Message, Publisher } from "@oncepost/runtime/kafka/publisher";
import type { Log } from "@oncepost/runtime/service/log";
import type { Service } from "@oncepost/runtime/service/service";
import { rejections, type Rejection, type RejectionSample } from "@oncepost/schemas/rejection";
import type { Counter } from "prom-client";
import type { Exchange } from "./exchanges.js";
import { STATUSES, type Refused } from "./refusal.js";

const FLUSH_MS = 1000;
/** Samples in each window: of one cause at one endpoint, and in all. */
const SAMPLES = { each: 3, all: 100, windowMs: 60_000 };
/** Past this many groups between two flushes, tenants are counted together. */
const MAX_GROUPS = 1000;

/** Counts refused deliveries by cause, and publishes the counts with a few samples, since the ingress has no store. */
export class Rejections {
  readonly #log: Log;
  readonly #publisher: Publisher;
  readonly #counter: Counter<"cause">;
  readonly #groups = new Map<string, Rejection>();
  /** Sent again until acknowledged, under the same ids. */
  #unsent: Message[] = [];
  #sampled: string[] = [];
  #windowStart = 0;

  constructor(service: Service, publisher: Publisher) {
    this.#log = service.log;
    this.#publisher = publisher;
    this.#counter = service.metrics.counter("ingress_rejections_total", "Deliveries that were refused.", ["cause"]);
    for (const cause of Object.keys(STATUSES)) this.#counter.inc({ cause }, 0);
    service.onStop(() => this.#flush());
    service.loop("publish rejections", async () => {
      await this.#flush();
      return FLUSH_MS;
    });
  }

  add(exchange: Exchange, refused: Refused): void {
    const { id: delivery, source, bytes } = exchange;
    const { cause, detail } = refused;
    this.#counter.inc({ cause });
    const level = STATUSES[cause] === 503 ? "warn" : "info";
    const line = { delivery, tenant: exchange.tenant, source, bytes, cause, detail, fault: refused.inside.fault };
    this.#log[level](line, "refused");

    const now = Date.now();
    const tenant = this.#groups.size < MAX_GROUPS ? exchange.tenant : "";
    const key = `${tenant}/${source}/${cause}`;
    const group = this.#groups.get(key) ?? { id: randomUUID(), tenant, source, cause, at: now, count: 0, samples: [] };
    this.#groups.set(key, group);
    group.count++;
    if (this.#maySample(key, now)) group.samples.push(sample(exchange, refused, now));
  }

  #maySample(key: string, now: number): boolean {
    if (now - this.#windowStart >= SAMPLES.windowMs) [this.#windowStart, this.#sampled] = [now, []];
    if (this.#sampled.length >= SAMPLES.all) return false;
    if (this.#sampled.filter((one) => one === key).length >= SAMPLES.each) return false;
    this.#sampled.push(key);
    return true;
  }

  async #flush(): Promise<void> {
    if (this.#unsent.length === 0) {
      this.#unsent = [...this.#groups].map(([key, group]) => ({ key, value: rejections.encode(group) }));
      this.#groups.clear();
    }
    if (this.#unsent.length > 0) await this.#publisher.publish(this.#unsent);
    this.#unsent = [];
  }
}

/** No header's value but these is kept, nor the query, nor the body: any of them could hold a credential. */
function sample({ id, request, bytes, body }: Exchange, { detail, inside }: Refused, at: number): RejectionSample {
  const { headers, method, url = "" } = request;
  const brief = (text: string | undefined): string | null => (text ? storable(text.slice(0, 200)) : null);
  return {
    at,
    deliveryId: id,
    detail: storable(inside.fault ? `${detail}: ${inside.fault}` : detail),
    request: brief(`${method} ${url.replace(/\?.*/, "")}`)!,
    bytes,
    bodySha256: body ? sha256(body) : null,
    contentType: brief(headers["content-type"]),
    contentEncoding: brief(headers["content-encoding"]),
    userAgent: brief(headers["user-agent"]),
    headerNames: Object.keys(headers)
      .slice(0, 50)
      .map((name) => name.slice(0, 60)),
    secretsTried: (inside.secrets ?? []).map(storable),
  };
}
