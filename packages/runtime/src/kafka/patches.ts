// Faults of kafkajs 2.2.4, mended at run time because a patched node_modules would not reach users.
import { createRequire } from "node:module";

interface RequestQueue {
  pending: unknown[];
  scheduleCheckPendingRequests(): void;
}

interface Broker {
  brokerAddress: string;
  connect(): Promise<void>;
}

function prototypeOf<Instance>(path: string): Instance {
  return (createRequire(import.meta.url)(`kafkajs/src/${path}`) as { prototype: Instance }).prototype;
}

// kafkajs re-arms a 1 ms timer for ever on every idle connection, which costs 4% of a core each.
const queue = prototypeOf<RequestQueue>("network/requestQueue");
const schedule = queue.scheduleCheckPendingRequests;
queue.scheduleCheckPendingRequests = function (this: RequestQueue): void {
  if (this.pending.length > 0) schedule.call(this);
};

const failedAt = new Map<string, number>();

// kafkajs moves on to another broker only after an error of this very name. So it would insist for ever on one that
// takes the connection and then hangs up or says nothing, as a dead one behind a proxy does, or a frozen one.
const broker = prototypeOf<Broker>("broker");
const connect = broker.connect;
broker.connect = function (this: Broker): Promise<void> {
  return connect.call(this).catch((error: Error) => {
    if (/^KafkaJS(ConnectionClosed|RequestTimeout)Error$/.test(error.name)) error.name = "KafkaJSConnectionError";
    failedAt.set(this.brokerAddress, Date.now());
    throw error;
  });
};

/** kafkajs tries seed brokers in order, so each new client would wait again for one that is down. */
export function likeliestFirst(seeds: readonly string[]): string[] {
  return seeds.toSorted((one, other) => (failedAt.get(one) ?? 0) - (failedAt.get(other) ?? 0));
}
