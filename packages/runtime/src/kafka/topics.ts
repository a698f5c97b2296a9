import type { Config } from "@oncepost/core/config/config";
import { ConfigError } from "@oncepost/core/config/error";
import kafkajs, { type Admin, type ITopicConfig } from "kafkajs";
import { numberSetting, setting } from "../service/settings.js";
import { withAdmin } from "./client.js";

const DAY_MS = 86_400_000;

/** The most that the publisher puts in one request, unless a single message is larger. */
export const SEND_BYTES = 900_000;

interface TopicPlan {
  /** It holds what was answered 200, and nothing else does yet. */
  captures?: true;
  settings: Record<string, string | number>;
}

const PLANS = {
  events: { captures: true, settings: { "retention.ms": 30 * DAY_MS } },
  feedback: { captures: true, settings: { "retention.ms": 30 * DAY_MS } },
  outbox: { settings: { "retention.ms": DAY_MS } },
  rejections: { settings: { "retention.ms": DAY_MS } },
  // An erased message is gone within a week, and its tombstone stays a week more for slow readers.
  "projections.messages": {
    settings: { "cleanup.policy": "compact", "max.compaction.lag.ms": 7 * DAY_MS, "delete.retention.ms": 7 * DAY_MS },
  },
  "projections.decisions": { settings: { "retention.ms": 30 * DAY_MS } },
} satisfies Record<string, TopicPlan>;

export type Topic = keyof typeof PLANS;

export const PIPELINE: Topic[] = ["events", "feedback", "outbox", "rejections"];

/** The full name of a topic or a consumer group. */
export function prefixed(name: string): string {
  return `${setting("ONCEPOST_TOPIC_PREFIX") ?? "oncepost"}.${name}`;
}

/** The largest event: its payload, the delivery's original bytes, and room for the rest. */
export function maxEventBytes(config: Config): number {
  return 2 * config.maxBodyBytes + 65_536;
}

/** Creates the topics that are missing, and checks that the others can hold the largest event. */
export function ensureTopics(config: Config, topics: readonly Topic[]): Promise<void> {
  return withAdmin(async (admin) => {
    const existing = new Set(await admin.listTopics());
    const isMissing = (topic: Topic): boolean => !existing.has(prefixed(topic));
    for (const topic of topics) {
      if (!isMissing(topic) && "captures" in PLANS[topic]) await checkSize(admin, config, prefixed(topic));
    }
    if (!topics.some(isMissing)) return;
    // The whole pipeline's at once, so that whoever must create them by hand is asked only once.
    const missing = [...new Set([...PIPELINE, ...topics])].filter(isMissing);
    const brokers = await countBrokers(admin);
    await create(
      admin,
      missing.map((topic) => layOut(config, topic, brokers)),
    );
  });
}

/** A topic's settings, as the broker applies them. */
export async function topicSettings(admin: Admin, name: string): Promise<Record<string, string>> {
  const resource = { type: kafkajs.ConfigResourceTypes.TOPIC, name };
  const { resources } = await admin.describeConfigs({ resources: [resource], includeSynonyms: false });
  return Object.fromEntries(resources[0]!.configEntries.map((entry) => [entry.configName, entry.configValue]));
}

async function countBrokers(admin: Admin): Promise<number> {
  return (await admin.describeCluster()).brokers.length;
}

/** The least `max.message.bytes` of a topic that captures. */
export function messageBytes(config: Config): number {
  return Math.max(maxEventBytes(config), SEND_BYTES) + 100_000;
}

function layOut(config: Config, topic: Topic, brokers: number): ITopicConfig {
  const plan: TopicPlan = PLANS[topic];
  const replicated = brokers >= 3;
  const settings = {
    ...plan.settings,
    // kafkajs cannot read what a broker's default codec might write.
    "compression.type": "uncompressed",
    "min.insync.replicas": replicated ? 2 : 1,
    "unclean.leader.election.enable": false,
    ...(plan.captures && { "max.message.bytes": messageBytes(config) }),
    // Without replicas, only the disk stands between an acknowledgement and a power cut.
    ...(plan.captures && !replicated && { "flush.messages": 1 }),
  };
  return {
    topic: prefixed(topic),
    // Each partition that a write touches costs one more sync where there are no replicas.
    numPartitions: numberSetting("ONCEPOST_PARTITIONS", 1, 1000) ?? (replicated ? 12 : 3),
    replicationFactor: Math.min(brokers, 3),
    configEntries: Object.entries(settings).map(([name, value]) => ({ name, value: String(value) })),
  };
}

async function create(admin: Admin, topics: ITopicConfig[]): Promise<void> {
  try {
    await admin.createTopics({ topics, waitForLeaders: false });
  } catch (error) {
    const types = (error as { errors?: { type?: string }[] }).errors?.map(({ type }) => type ?? "");
    const refusal = types?.find((type) => /AUTHORIZATION_FAILED|POLICY_VIOLATION/.test(type));
    if (!refusal) throw error;
    const commands = topics.map(
      ({ topic, numPartitions, replicationFactor, configEntries = [] }) =>
        `\n  kafka-topics.sh --create --topic ${topic} --partitions ${numPartitions} --replication-factor ` +
        `${replicationFactor} ${configEntries.map(({ name, value }) => `--config ${name}=${value}`).join(" ")}`,
    );
    throw new ConfigError(`Kafka does not let us create topics (${refusal}). Have these made:${commands.join("")}`);
  }
}

async function checkSize(admin: Admin, config: Config, name: string): Promise<void> {
  const allowed = Number((await topicSettings(admin, name))["max.message.bytes"]);
  if (allowed >= messageBytes(config)) return;
  throw new ConfigError(
    `The topic ${name} takes messages of up to ${allowed} bytes, but maxBodyBytes (${config.maxBodyBytes}) needs ` +
      `${messageBytes(config)}. Raise the topic's max.message.bytes, or lower maxBodyBytes.`,
  );
}
