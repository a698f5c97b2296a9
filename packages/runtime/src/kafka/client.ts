import { readFileSync } from "node:fs";
import { ConfigError } from "@oncepost/core/config/error";
import kafkajs, { type Admin, type Kafka, type KafkaConfig } from "kafkajs";
import { choiceSetting, requiredSetting, setting } from "../service/settings.js";
import { likeliestFirst } from "./patches.js";

/** Every field is set, because kafkajs picks other defaults when NODE_ENV is "test". */
export const NO_RETRIES = { retries: 0, initialRetryTime: 50, maxRetryTime: 300, factor: 0.2, multiplier: 2 };

/** The longest pause between tries while a broker is being replaced. All of it may add to the outage. */
export const FAIL_OVER_RETRY_MS = 500;

/** A client of its own for each producer and consumer: those made from one client share state. */
export function kafkaClient(): Kafka {
  const brokers = requiredSetting("KAFKA_BROKERS", "kafka-1:9092,kafka-2:9092").split(",");
  return new kafkajs.Kafka({
    clientId: "oncepost",
    brokers: likeliestFirst(brokers.map((broker) => broker.trim())),
    ssl: tls(),
    sasl: sasl(),
    connectionTimeout: 5000,
    requestTimeout: 10_000,
    // For connecting and metadata only: enough to try each seed broker.
    retry: { ...NO_RETRIES, retries: brokers.length },
    logLevel: kafkajs.logLevel.NOTHING,
  });
}

export async function withAdmin<Result>(use: (admin: Admin) => Promise<Result>): Promise<Result> {
  const admin = kafkaClient().admin({ retry: { ...NO_RETRIES, retries: 3 } });
  try {
    await admin.connect();
    return await use(admin);
  } catch (error) {
    // kafkajs calls a connection that is lost meanwhile a failed authentication too, so the broker's words decide.
    if (!/Invalid (username or password|credentials)/i.test((error as Error).message)) throw error;
    throw new ConfigError("Kafka refused KAFKA_SASL_USERNAME and KAFKA_SASL_PASSWORD.");
  } finally {
    await admin.disconnect();
  }
}

function tls(): KafkaConfig["ssl"] {
  const [ca, cert, key] = ["CA", "CERT", "KEY"].map((part) => {
    const file = setting(`KAFKA_TLS_${part}_FILE`);
    return file && readFileSync(file, "utf8");
  });
  return ca || cert ? { ca, cert, key } : choiceSetting("KAFKA_TLS", ["true", "false"]) === "true";
}

function sasl(): KafkaConfig["sasl"] {
  const mechanism = choiceSetting("KAFKA_SASL_MECHANISM", ["plain", "scram-sha-256", "scram-sha-512"]);
  if (!mechanism) return undefined;
  const username = requiredSetting("KAFKA_SASL_USERNAME", "oncepost");
  const password = requiredSetting("KAFKA_SASL_PASSWORD", "that user's password");
  return { mechanism, username, password } as KafkaConfig["sasl"];
}
