import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { ConfigError, describeError } from "@oncepost/core/config/error";
import type { Log } from "./cache.js";
import type { Container } from "./containers.js";
import { kafkaServers, type KafkaSettings } from "./kafka.js";
import { isLocked, tryLock } from "./lock.js";
import { LOOPBACK } from "./ports.js";
import { postgresServer } from "./postgres.js";
import { MissingProgram, onPath } from "./programs.js";
import { redisServer } from "./redis.js";
import { registryServer } from "./registry.js";
import type { Server, Settings, Site } from "./server.js";

export const VARIABLES = {
  kafka: "KAFKA_BROKERS",
  postgres: "DATABASE_URL",
  redis: "REDIS_URL",
  registry: "SCHEMA_REGISTRY_URL",
} as const;

export type Need = keyof typeof VARIABLES;
export type StackEnv = Partial<Record<(typeof VARIABLES)[Need], string>>;

export interface StackOptions {
  dataDir: string;
  needs: Need[];
  /** Mail really goes out. Such a stack keeps its data apart, or it would send what a rehearsal left queued or parked. */
  sends?: boolean;
  brokers?: 1 | 3;
  /** Where to look for servers that are already there. Pass `{}` for a private stack. */
  environment?: NodeJS.ProcessEnv;
  kafka?: KafkaSettings;
  postgres?: Settings;
  /** Gets progress, a line at a time. */
  log?: Log;
  /** Hears of a server that died unasked. By default that goes to standard error. */
  onDeath?(message: string): void;
}

export interface Stack {
  /** The variables that point Oncepost at the servers, started or given. */
  env: StackEnv;
  /** The servers that were started. Broker `n` is `kafka[n - 1]`. */
  servers: { kafka: Server[]; postgres?: Server; redis?: Server; registry?: Server };
  /** Mail never waits for the registry, so it starts after the rest. */
  registryReady: Promise<void>;
  stop(): Promise<void>;
}

export function defaultDataDir(): string {
  return resolve(process.env.ONCEPOST_DATA_DIR || ".oncepost");
}

/**
 * Starts real servers on free loopback ports, and resolves once all but the registry are up.
 * They end with this process however it dies, and the next start finds their data.
 */
export async function startStack(options: StackOptions): Promise<Stack> {
  const { environment = process.env, log = () => {}, onDeath = console.error } = options;
  const dataDir = resolve(options.dataDir);
  // A database and its Kafka belong together, so the data of one never changes under the other.
  const apart = options.sends && !environment[VARIABLES.kafka] && !environment[VARIABLES.postgres];
  const site: Site = { dataDir: apart ? join(dataDir, "send") : dataDir, log, onDeath };
  const release = await claim(dataDir, site);
  const env: StackEnv = {};
  const servers: Stack["servers"] = { kafka: [] };
  const containers: Container[] = [];
  let stopping: Promise<void> | undefined;

  async function start(need: Need): Promise<string> {
    if (need === "kafka") {
      servers.kafka = await kafkaServers(site, options.brokers ?? 1, options.kafka);
      await Promise.all(servers.kafka.map((broker) => broker.start()));
      return servers.kafka.map(({ port }) => `${LOOPBACK}:${port}`).join(",");
    }
    const create = { postgres: postgresServer, redis: redisServer, registry: registryServer }[need];
    const { server, url } = await create(site, options.postgres);
    servers[need] = server;
    if (need !== "registry") await server.start();
    return url;
  }

  async function startOrFallBack(need: Need): Promise<string> {
    try {
      return await start(need);
    } catch (error) {
      // A container offers no handle for faults and takes no settings, so it serves only a plain stack.
      if (!(error instanceof MissingProgram && onPath("docker")) || options.brokers === 3) throw error;
      const container = await inDocker(need, site, error);
      containers.push(container);
      return container.url;
    }
  }

  async function stopAll(): Promise<void> {
    const { kafka, ...others } = servers;
    // Brokers that all leave at once wait in vain for a controller to take over their partitions.
    const brokers = kafka.map((broker) => (kafka.length > 1 ? broker.kill() : broker.stop()));
    await Promise.all([...brokers, ...[...Object.values(others), ...containers].map((server) => server.stop())]);
    release();
  }
  const stop = (): Promise<void> => (stopping ??= stopAll());

  const results = await Promise.allSettled(
    options.needs.map(
      async (need) => (env[VARIABLES[need]] = environment[VARIABLES[need]] || (await startOrFallBack(need))),
    ),
  );
  const failures = results.flatMap((result) => (result.status === "rejected" ? [describeError(result.reason)] : []));
  if (failures.length > 0) {
    await stop();
    throw new ConfigError([...new Set(failures)].join("\n"));
  }

  // Without the prefix, a command would reach other people's topics on a Kafka that was given.
  const shared = { ...env, ONCEPOST_TOPIC_PREFIX: environment.ONCEPOST_TOPIC_PREFIX || undefined };
  writeFileSync(envFile(dataDir), JSON.stringify(shared), { mode: 0o600 });
  const registryReady = servers.registry?.start() ?? Promise.resolve();
  registryReady.catch((error: unknown) => stopping ?? log(describeError(error)));
  return { env, servers, registryReady, stop };
}

/** The variables of the stack that another process is running on this folder, if any. None while it starts. */
export async function runningStack(dataDir: string): Promise<StackEnv | undefined> {
  if (!existsSync(dataDir) || !(await isLocked(dataDir))) return undefined;
  return existsSync(envFile(dataDir)) ? JSON.parse(readFileSync(envFile(dataDir), "utf8")) : {};
}

async function inDocker(need: Need, site: Site, missing: MissingProgram): Promise<Container> {
  const { startContainer } = await import("./containers.js").catch(() => {
    throw new ConfigError(`${missing.message} To use Docker instead, run: npm install --save-dev testcontainers@11`);
  });
  return startContainer(need, site).catch((error: unknown) => {
    throw new ConfigError(`${missing.message} Docker could not stand in: ${describeError(error)}`);
  });
}

function envFile(dataDir: string): string {
  return join(dataDir, "stack.json");
}

async function claim(dataDir: string, site: Site): Promise<() => void> {
  try {
    mkdirSync(site.dataDir, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new ConfigError(`Cannot keep the local stack's data in ${dataDir}: ${describeError(error)}`);
  }
  const release = await tryLock(dataDir);
  if (!release) {
    throw new ConfigError(
      `A local stack is already running on ${dataDir}. Stop it, or set ONCEPOST_DATA_DIR to another folder.`,
    );
  }
  rmSync(envFile(dataDir), { force: true });
  return release;
}
