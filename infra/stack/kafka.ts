import { createHash, randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { cached, downloaded, type Log } from "./cache.js";
import { ClassArchive } from "./class-archive.js";
import { maven } from "./maven.js";
import { freePort, LOOPBACK } from "./ports.js";
import { program } from "./programs.js";
import { keptSecret } from "./secret.js";
import { Server, type Settings, type Site } from "./server.js";

export interface Broker {
  id: number;
  port: number;
  controllerPort: number;
}

/** More broker properties. A function can add listeners: `PLAINTEXT` and `CONTROLLER` must stay on the ports given. */
export type KafkaSettings = Settings | ((broker: Broker) => Settings);

// The optimising compiler costs more CPU than it wins back, even over hundreds of thousands of records.
const JVM = ["-Xms256m", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"];
const LOGGING = ["defaultLogLevel=warn", "log.kafka.server.KafkaRaftServer=info", "showDateTime=true"];

/** The folder of Kafka's jars. */
export async function kafkaJars(log: Log): Promise<string> {
  const pom = createRequire(import.meta.url).resolve("@oncepost/infra/stack/pom.xml");
  const name = `kafka-${createHash("sha256").update(readFileSync(pom)).digest("hex").slice(0, 8)}`;
  return (
    downloaded(name) ??
    cached({ name, title: "Kafka", fetchInto: await maven("copy-dependencies", ["--file", pom], log) }, log)
  );
}

export async function kafkaServers(site: Site, count: number, extra: KafkaSettings = {}): Promise<Server[]> {
  const [java, jars] = await Promise.all([program("java", site.log), kafkaJars(site.log)]);
  const archive = new ClassArchive(java, jars);
  const clusterId = keptSecret(join(site.dataDir, "kafka-cluster-id"));
  const brokers: Broker[] = [];
  for (let id = 1; id <= count; id++) brokers.push({ id, port: await freePort(), controllerPort: await freePort() });

  return brokers.map((broker) => {
    const home = join(site.dataDir, `kafka-${broker.id}`);
    const classList = join(home, "classes");
    return new Server({
      name: count === 1 ? "Kafka" : `Kafka broker ${broker.id}`,
      port: broker.port,
      logFile: `${home}.log`,
      ready: /Kafka Server started/,
      held: /Failed to acquire lock/,
      stopSignal: "SIGTERM",
      onDeath: site.onDeath,
      // Kafka runs just as well without the archive, so a failure to build it is no news.
      onReady: () => void archive.build(classList).catch(() => {}),
      prepare: async () => {
        format(join(home, "data"), clusterId, broker.id);
        const settings = { ...settingsOf(broker, brokers), ...(typeof extra === "function" ? extra(broker) : extra) };
        writeProperties(join(home, "server.properties"), settings);
        const logging = LOGGING.map((setting) => `-Dorg.slf4j.simpleLogger.${setting}`);
        const args = [
          ...JVM,
          archive.flag(classList),
          ...logging,
          "-cp",
          join(jars, "*"),
          "kafka.Kafka",
          "server.properties",
        ];
        return { file: java, args, cwd: home };
      },
    });
  });
}

function settingsOf({ id, port, controllerPort }: Broker, brokers: Broker[]): Settings {
  return {
    "process.roles": "broker,controller",
    "node.id": id,
    "log.dirs": "data",
    listeners: `PLAINTEXT://${LOOPBACK}:${port},CONTROLLER://${LOOPBACK}:${controllerPort}`,
    "controller.listener.names": "CONTROLLER",
    "controller.quorum.voters": brokers.map((peer) => `${peer.id}@${LOOPBACK}:${peer.controllerPort}`).join(","),
    "auto.create.topics.enable": false,
    "default.replication.factor": brokers.length,
    "min.insync.replicas": Math.min(brokers.length, 2),
    "offsets.topic.replication.factor": brokers.length,
    "offsets.topic.num.partitions": 1,
    // Quick rebalances, and a dead broker is replaced within seconds.
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "broker.heartbeat.interval.ms": 250,
    "broker.session.timeout.ms": 4000,
    // The defaults suit a broker with a machine to itself.
    "num.network.threads": 2,
    "num.io.threads": 4,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
  };
}

/** Kafka's storage tool would cost a second JVM at the first start, and this file is all that a broker needs of it. */
function format(folder: string, clusterId: string, id: number): void {
  const file = join(folder, "meta.properties");
  if (existsSync(file)) return;
  mkdirSync(folder, { recursive: true });
  const directoryId = randomBytes(16).toString("base64url");
  writeProperties(file, { version: 1, "cluster.id": clusterId, "node.id": id, "directory.id": directoryId });
}

function writeProperties(file: string, settings: Settings): void {
  const lines = Object.entries(settings).map(([name, value]) => `${name}=${value}\n`);
  writeFileSync(file, lines.join(""), { flush: true });
}
