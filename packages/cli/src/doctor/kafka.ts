import type { Config } from "@oncepost/core/config/config";
import { describeError } from "@oncepost/core/config/error";
import { withAdmin } from "@oncepost/runtime/kafka/client";
import { messageBytes, PIPELINE, prefixed, topicSettings } from "@oncepost/runtime/kafka/topics";
import type { Admin, PartitionMetadata } from "kafkajs";
import { asking, count, failure, ok, problemsOr, warning, type Finding } from "./finding.js";

const REACH =
  "Check that Kafka is up, KAFKA_BROKERS, the brokers' advertised listeners, and the TLS and SASL settings.";
const DAY_MS = 86_400_000;
const RETENTION_DAYS = 30;

export interface TopicState {
  name: string;
  partitions: Pick<PartitionMetadata, "replicas" | "isr">[];
  settings: Record<string, string>;
}

export function checkKafka(config: Config | undefined, seconds: number): Promise<Finding[]> {
  return asking(seconds, REACH, () =>
    withAdmin(async (admin) => {
      const [{ brokers }, existing] = await Promise.all([admin.describeCluster(), admin.listTopics()]);
      const findings = [ok(`It answers, with ${count(brokers.length, "broker")}.`)];
      const lacking = PIPELINE.map(prefixed).filter((name) => !existing.includes(name));
      if (lacking.length > 0) {
        const fix =
          "A service creates them when it starts. If one has started before, check ONCEPOST_TOPIC_PREFIX and the ACLs.";
        findings.push(warning(`Topics that do not exist yet: ${lacking.join(", ")}.`, fix));
      }
      // The other topics hold nothing that cannot be made again.
      for (const name of [prefixed("events"), prefixed("feedback")]) {
        if (existing.includes(name)) findings.push(...(await checkTopic(admin, name, config)));
      }
      return findings;
    }),
  );
}

async function checkTopic(admin: Admin, name: string, config: Config | undefined): Promise<Finding[]> {
  try {
    const [{ topics }, settings] = await Promise.all([
      admin.fetchTopicMetadata({ topics: [name] }),
      topicSettings(admin, name),
    ]);
    return judgeTopic({ name, partitions: topics[0]!.partitions, settings }, config ? messageBytes(config) : 0);
  } catch (error) {
    return [
      failure(
        `${name}: ${describeError(error)}`,
        "Check that its brokers are up, and that DescribeConfigs is allowed on it.",
      ),
    ];
  }
}

/** Whether a topic keeps what was answered 200 until the processor has read it. */
export function judgeTopic({ name, partitions, settings }: TopicState, neededBytes: number): Finding[] {
  const number = (setting: string): number => Number(settings[setting]);
  const set = (setting: string): string =>
    `kafka-configs.sh --bootstrap-server BROKER --alter --topic ${name} --add-config ${setting}`;
  const replicas = Math.min(...partitions.map((one) => one.replicas.length));
  const inSync = Math.min(...partitions.map((one) => one.isr.length));
  const acks = Math.min(replicas, number("min.insync.replicas"));
  const flushed = number("flush.messages") === 1;
  const days = number("retention.ms") < 0 ? Infinity : number("retention.ms") / DAY_MS;
  const codec = settings["compression.type"] ?? "";
  const replicate = `Give it 3 replicas on 3 brokers, then: ${set("min.insync.replicas=2")}`;
  const broken = "Bring back the brokers that are down or behind.";

  const findings = problemsOr(`${replicas} replicas, of which ${acks} must confirm a write.`, [
    acks < 2 &&
      !flushed &&
      failure(
        "A write is confirmed from one broker's memory, so a power cut loses webhooks that were answered 200.",
        set(replicas >= 3 ? "min.insync.replicas=2" : "flush.messages=1"),
      ),
    acks < 2 &&
      flushed &&
      warning("A write is confirmed from one disk. It survives a power cut, but not the loss of that disk.", replicate),
    acks > 1 &&
      acks === replicas &&
      warning("Every replica must confirm a write, so one broker's restart means 503s.", replicate),
    inSync < acks &&
      failure(`A partition has ${inSync} of ${replicas} replicas in sync, so writes are refused.`, broken),
    inSync >= acks &&
      inSync < replicas &&
      warning(`A partition has ${inSync} of ${replicas} replicas in sync.`, broken),
    settings["unclean.leader.election.enable"] === "true" &&
      failure(
        "A replica that lacks confirmed writes may become the leader.",
        set("unclean.leader.election.enable=false"),
      ),
    Boolean(settings["cleanup.policy"]?.includes("compact")) &&
      failure("Compaction drops all but the last event of each resource.", set("cleanup.policy=delete")),
    days < RETENTION_DAYS &&
      (days < 1 ? failure : warning)(
        `It keeps events for ${count(Number(days.toPrecision(2)), "day")}. A longer outage, or a restore from an older backup, loses some.`,
        set(`retention.ms=${RETENTION_DAYS * DAY_MS}`),
      ),
    number("retention.bytes") >= 0 &&
      warning("retention.bytes can drop events before they are read.", set("retention.bytes=-1")),
    number("max.message.bytes") < neededBytes &&
      failure(
        `It takes messages of up to ${number("max.message.bytes")} bytes, but maxBodyBytes needs ${neededBytes}.`,
        set(`max.message.bytes=${neededBytes}`),
      ),
    ["snappy", "lz4", "zstd"].includes(codec) &&
      failure(`The processor cannot read ${codec} compression.`, set("compression.type=uncompressed")),
  ]);
  return findings.map((one) => ({ ...one, message: `${name}: ${one.message}` }));
}
