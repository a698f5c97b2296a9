import { NO_RETRIES } from "@oncepost/runtime/kafka/client";
import kafkajs, { type Admin, type Kafka } from "kafkajs";
import type { Broker } from "../stack/kafka.js";
import { LOOPBACK } from "../stack/ports.js";
import type { Server, Settings } from "../stack/server.js";

export const EVENTS_TOPIC = "oncepost.events";

/** How soon a dead broker, or a dead controller, is replaced. Any operator can set these. */
const FAIL_OVER = {
  "broker.heartbeat.interval.ms": 500,
  "broker.session.timeout.ms": 3000,
  "controller.quorum.fetch.timeout.ms": 1500,
  "controller.quorum.election.timeout.ms": 750,
  "controller.quorum.election.backoff.max.ms": 250,
};

/** The services reach a broker by a listener of their own, which is advertised at the wire in front of it. */
export function brokerSettings({ port, controllerPort }: Broker, wire: { port: number; serverPort: number }): Settings {
  const own = `PLAINTEXT://${LOOPBACK}:${port}`;
  return {
    ...FAIL_OVER,
    listeners: `${own},CONTROLLER://${LOOPBACK}:${controllerPort},SERVICES://${LOOPBACK}:${wire.serverPort}`,
    "advertised.listeners": `${own},SERVICES://${LOOPBACK}:${wire.port}`,
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SERVICES:PLAINTEXT",
  };
}

/** The drill's own view of Kafka, which no wire comes between. */
export class Cluster {
  readonly #brokers: Server[];

  constructor(brokers: Server[]) {
    this.#brokers = brokers;
  }

  async leaderOf(topic: string, partition: number): Promise<Server> {
    const { topics } = await this.#ask((admin) => admin.fetchTopicMetadata({ topics: [topic] }));
    return this.#brokers[topics[0]!.partitions.find(({ partitionId }) => partitionId === partition)!.leader - 1]!;
  }

  /** Whether every broker holds every partition, so that another may die. */
  async isWhole(): Promise<boolean> {
    const { topics } = await this.#ask((admin) => admin.fetchTopicMetadata());
    return topics.every(({ partitions }) => partitions.every(({ isr, replicas }) => isr.length === replicas.length));
  }

  /** How many records were ever written to the topic. */
  async length(topic: string): Promise<number> {
    const partitions = await this.#ask((admin) => admin.fetchTopicOffsets(topic));
    return partitions.reduce((sum, { high }) => sum + Number(high), 0);
  }

  /** Writes to the events topic behind the ingress's back. */
  async plant(value: string): Promise<void> {
    const producer = this.#client().producer({ retry: NO_RETRIES });
    try {
      await producer.connect();
      await producer.send({ topic: EVENTS_TOPIC, messages: [{ key: value, value }], acks: -1, timeout: 5000 });
    } finally {
      await producer.disconnect();
    }
  }

  async #ask<Answer>(question: (admin: Admin) => Promise<Answer>): Promise<Answer> {
    const admin = this.#client().admin();
    try {
      await admin.connect();
      return await question(admin);
    } finally {
      await admin.disconnect();
    }
  }

  #client(): Kafka {
    return new kafkajs.Kafka({
      brokers: this.#brokers.filter(({ pid }) => pid).map(({ port }) => `${LOOPBACK}:${port}`),
      connectionTimeout: 5000,
      requestTimeout: 10_000,
      retry: { ...NO_RETRIES, retries: 3 },
      logLevel: kafkajs.logLevel.NOTHING,
    });
  }
}
