// Faults of kafkajs 2.2.4, mended at run time because a patched node_modules would not reach users.
import { createRequire } from "node:module";
import type { Cluster } from "kafkajs";
import { encodeProduce, type ProduceRequest } from "./produce-request.js";

interface RequestQueue {
  pending: unknown[];
  scheduleCheckPendingRequests(): void;
}

interface Broker {
  brokerAddress: string;
  connect(): Promise<void>;
}

interface Encoder {
  buf: Buffer;
  offset: number;
  ensureAvailable(length: number): void;
}

interface Protocol {
  protocol(choice: { version: number }): (request: ProduceRequest) => { request: { encode(): Promise<Encoder> } };
}

interface Group {
  cluster: Cluster;
  memberId: string | null;
  joinAndSync(): Promise<void>;
  fetch(nodeId: number): Promise<unknown[]>;
}

function inside<Module>(path: string): Module {
  return createRequire(import.meta.url)(`kafkajs/src/${path}`) as Module;
}

function prototypeOf<Instance>(path: string): Instance {
  return inside<{ prototype: Instance }>(path).prototype;
}

// kafkajs re-arms a 1 ms timer for ever on every idle connection, which costs 4% of a core each.
const queue = prototypeOf<RequestQueue>("network/requestQueue");
const schedule = queue.scheduleCheckPendingRequests;
queue.scheduleCheckPendingRequests = function (this: RequestQueue): void {
  if (this.pending.length > 0) schedule.call(this);
};

// kafkajs grows a request by clearing up to twice the memory that it needs, for each layer that wraps it.
const encoder = prototypeOf<Encoder>("protocol/encoder");
encoder.ensureAvailable = function (this: Encoder, length: number): void {
  if (this.offset + length <= this.buf.length) return;
  const grown = Buffer.allocUnsafe(2 * this.offset + length);
  this.buf.copy(grown, 0, 0, this.offset);
  this.buf = grown;
};

const produce = inside<Protocol>("protocol/requests/produce");
const { protocol } = produce;
produce.protocol = (choice) => (request) => {
  const made = protocol(choice)(request);
  // Another producer in this process may use what our encoder leaves out.
  if (choice.version < 3 || !request.topicData.every(({ topic }) => ownTopics.has(topic))) return made;
  made.request.encode = () => {
    const buf = encodeProduce(request);
    return Promise.resolve(Object.assign(Object.create(encoder) as Encoder, { buf, offset: buf.length }));
  };
  return made;
};

/** The topics that our senders write to. */
export const ownTopics = new Set<string>();

interface GroupHooks {
  /** Asked before each fetch. False passes the turn, and heartbeats go on. */
  mayFetch(): Promise<boolean>;
  /** After each try at joining, with the id under which the group may now know the consumer. */
  onTry(memberId: string | undefined): void;
}

/** By the cluster of the consumer that they are for. */
export const groupHooks = new WeakMap<Cluster, GroupHooks>();

const group = prototypeOf<Group>("consumer/consumerGroup");
const { fetch, joinAndSync } = group;

// kafkajs can be held up only from its workers, of which each costs every fetch.
group.fetch = async function (this: Group, nodeId: number): Promise<unknown[]> {
  return (await groupHooks.get(this.cluster)?.mayFetch()) === false ? [] : fetch.call(this, nodeId);
};

// A kafkajs consumer that fails halfway through joining neither leaves nor tells its id. If it had been in the group
// before, it goes on fetching its old partitions for ever, with no heartbeats.
group.joinAndSync = async function (this: Group): Promise<void> {
  const hooks = groupHooks.get(this.cluster);
  try {
    await joinAndSync.call(this);
  } catch (error) {
    throw hooks ? Object.assign(error as Error, { retriable: false }) : error;
  } finally {
    hooks?.onTry(this.memberId ?? undefined);
  }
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
