import { createHash } from "node:crypto";
import { join } from "node:path";
import { GenericContainer, Wait } from "testcontainers";
import { freePort, LOOPBACK } from "./ports.js";
import { REGISTRY_PATH } from "./registry.js";
import { keptSecret } from "./secret.js";
import type { Site } from "./server.js";
import type { Need } from "./stack.js";

export interface Container {
  url: string;
  stop(): Promise<unknown>;
}

interface Recipe {
  image: string;
  /** The port and the data folder inside the container. */
  port: number;
  data: string;
  environment?: Record<string, string>;
  command?: string[];
  ready: RegExp;
  url: string;
}

const RECIPES: Record<Need, (port: number, secret: string) => Recipe> = {
  kafka: (port, clusterId) => ({
    image: "apache/kafka:4.1.0",
    port: 9092,
    data: "/var/lib/kafka/data",
    environment: {
      CLUSTER_ID: clusterId,
      KAFKA_NODE_ID: "1",
      KAFKA_PROCESS_ROLES: "broker,controller",
      KAFKA_LOG_DIRS: "/var/lib/kafka/data",
      KAFKA_LISTENERS: "PLAINTEXT://:9092,INTERNAL://localhost:9094,CONTROLLER://localhost:9093",
      KAFKA_ADVERTISED_LISTENERS: `PLAINTEXT://${LOOPBACK}:${port},INTERNAL://localhost:9094`,
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: "PLAINTEXT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
      KAFKA_INTER_BROKER_LISTENER_NAME: "INTERNAL",
      KAFKA_CONTROLLER_LISTENER_NAMES: "CONTROLLER",
      KAFKA_CONTROLLER_QUORUM_VOTERS: "1@localhost:9093",
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1",
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0",
      KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS: "1000",
    },
    ready: /Kafka Server started/,
    url: `${LOOPBACK}:${port}`,
  }),
  postgres: (port, password) => ({
    image: "postgres:17",
    port: 5432,
    data: "/var/lib/postgresql/data",
    environment: { POSTGRES_USER: "oncepost", POSTGRES_PASSWORD: password },
    command: ["postgres", "-c", "max_connections=500"],
    // The image's first start runs a passing server too, but only the real one is process 1.
    ready: /\[1\] LOG: +database system is ready to accept connections/,
    url: `postgres://oncepost:${password}@${LOOPBACK}:${port}/postgres`,
  }),
  redis: (port, password) => ({
    image: "redis:7",
    port: 6379,
    data: "/data",
    command: ["redis-server", "--requirepass", password, "--save", ""],
    ready: /Ready to accept connections/,
    url: `redis://:${password}@${LOOPBACK}:${port}`,
  }),
  registry: (port) => ({
    image: "apicurio/apicurio-registry-mem:2.3.1.Final",
    port: 8080,
    data: "/tmp",
    environment: { QUARKUS_DATASOURCE_JDBC_URL: "jdbc:h2:file:/tmp/schemas;WRITE_DELAY=0" },
    ready: /started in .*Listening on/,
    url: `http://${LOOPBACK}:${port}${REGISTRY_PATH}`,
  }),
};

/** Testcontainers publishes ports on every interface, and has no call for a named volume. */
class LocalContainer extends GenericContainer {
  constructor(recipe: Recipe, port: number, volume: string) {
    super(recipe.image);
    this.withExposedPorts(recipe.port);
    this.hostConfig.PortBindings = { [`${recipe.port}/tcp`]: [{ HostIp: LOOPBACK, HostPort: String(port) }] };
    this.hostConfig.Binds = [`${volume}:${recipe.data}`];
  }
}

/** The last resort where a server's program is missing: the same server in Docker, with its data in a volume. */
export async function startContainer(need: Need, site: Site): Promise<Container> {
  const port = await freePort();
  const secret = keptSecret(join(site.dataDir, `${need}-container-secret`));
  const recipe = RECIPES[need](port, secret);
  // The volume is named after the secret, so deleting the data folder starts afresh here too.
  const volume = `oncepost-${need}-${createHash("sha256").update(secret).digest("hex").slice(0, 12)}`;
  site.log(`Starting ${recipe.image} in Docker`);
  const container = new LocalContainer(recipe, port, volume)
    .withEnvironment(recipe.environment ?? {})
    .withWaitStrategy(Wait.forLogMessage(recipe.ready));
  const started = await (recipe.command ? container.withCommand(recipe.command) : container).start();
  return { url: recipe.url, stop: () => started.stop({ timeout: 10_000 }) };
}
