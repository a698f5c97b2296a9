import { createRequire } from "node:module";
import pg from "pg";
import type { FakeMailApi } from "../fakes/mail-api.js";
import type { Delivered } from "../fakes/post-office.js";
import { startResend } from "../fakes/resend.js";
import { startSes } from "../fakes/ses.js";
import { startShop, type Order } from "../fakes/shop.js";
import { freePort, LOOPBACK } from "../stack/ports.js";
import { startStack, type Stack } from "../stack/stack.js";
import { brokerSettings, Cluster } from "./cluster.js";
import { Fleet } from "./fleet.js";
import { PARTITIONS, SERVICES, type TenantName } from "./terms.js";
import { Wire } from "./wire.js";

/** A crashed Postgres replays its log from the last checkpoint, so frequent ones bring it back soon. */
const POSTGRES = { shared_buffers: "512MB", checkpoint_timeout: "30s", checkpoint_completion_target: 0.5 };

export interface RigOptions {
  /** The path of the `oncepost` program. */
  cli: string;
  /** An empty folder, for the servers' data and every log. */
  dataDir: string;
  /** The consumers' session timeout. The services' own default when absent. */
  sessionMs?: number;
  signal?: AbortSignal;
  log?(line: string): void;
}

/** The shop and its customers, as the fakes see them. */
export interface World {
  order(id: string): Order | undefined;
  onMail(mail: Delivered): void;
}

/** A whole installation, with all that stands around it and a handle on each part that can fail. */
export interface Rig {
  options: RigOptions;
  /** Aborts when the drill is interrupted or the rig is closed. */
  signal: AbortSignal;
  servers: Stack["servers"];
  cluster: Cluster;
  /** Straight to Postgres, past the wire. */
  pool: pg.Pool;
  wires: { postgres: Wire; kafka: Wire[] };
  providers: Record<TenantName, FakeMailApi>;
  fleet: Fleet;
  /** The services' environment. */
  env: NodeJS.ProcessEnv;
  /** Processes that ended unasked. */
  deaths: string[];
  world?: World;
  close(): Promise<void>;
}

export async function openRig(options: RigOptions): Promise<Rig> {
  const closing = new AbortController();
  const opened: (() => Promise<unknown>)[] = [];
  async function close(): Promise<void> {
    closing.abort();
    for (const end of opened.splice(0).reverse()) await end();
  }
  function keep<Part extends { close(): Promise<unknown> }>(part: Part): Part {
    opened.push(() => part.close());
    return part;
  }
  try {
    const signal = AbortSignal.any([closing.signal, options.signal ?? []].flat());
    return Object.assign(await assemble(options, signal, keep), { close });
  } catch (error) {
    await close();
    throw error;
  }
}

async function assemble(
  options: RigOptions,
  signal: AbortSignal,
  keep: <Part extends { close(): Promise<unknown> }>(part: Part) => Part,
): Promise<Omit<Rig, "close">> {
  const { cli, dataDir, log } = options;
  const deaths: string[] = [];
  const onDeath = (message: string): void => void deaths.push(message);

  const ports = await Promise.all(
    [1, 2, 3].map(async () => ({ port: await freePort(), serverPort: await freePort() })),
  );
  const stack = await startStack({
    dataDir,
    needs: ["kafka", "postgres", "redis"],
    brokers: 3,
    environment: {},
    kafka: (broker) => brokerSettings(broker, ports[broker.id - 1]!),
    postgres: POSTGRES,
    log,
    onDeath,
  });
  keep({ close: stack.stop });
  const { servers } = stack;
  const pool = new pg.Pool({ connectionString: stack.env.DATABASE_URL, ssl: false, max: 2 });
  pool.on("error", () => undefined).on("connect", (client) => client.on("error", () => undefined));
  keep({ close: () => pool.end() });

  const wires = {
    postgres: keep(await Wire.open(await freePort(), servers.postgres!.port)),
    kafka: await Promise.all(ports.map(async ({ port, serverPort }) => keep(await Wire.open(port, serverPort)))),
  };
  const office = { countsOnly: true, onMail: (mail: Delivered) => rig.world?.onMail(mail) };
  const providers = { keyed: keep(await startResend(office)), keyless: keep(await startSes(office)) };
  const shop = keep(await startShop({ countsOnly: true, order: (id) => rig.world?.order(id) }));

  const env = {
    ...withoutUsersSettings(),
    ONCEPOST_CONFIG: createRequire(import.meta.url).resolve("@oncepost/infra/drill/config.js"),
    ONCEPOST_PARTITIONS: String(PARTITIONS),
    ONCEPOST_LOG_LEVEL: "warn",
    KAFKA_BROKERS: wires.kafka.map(({ port }) => `${LOOPBACK}:${port}`).join(","),
    KAFKA_SESSION_TIMEOUT_MS: options.sessionMs?.toString(),
    DATABASE_URL: Object.assign(new URL(stack.env.DATABASE_URL!), { port: wires.postgres.port }).href,
    REDIS_URL: stack.env.REDIS_URL,
    DRILL_SHOP_URL: shop.url,
    DRILL_KEYED_URL: providers.keyed.url,
    DRILL_KEYLESS_URL: providers.keyless.url,
  };
  const fleet = keep(new Fleet({ cli, dataDir, env, signal, onDeath }));
  const cluster = new Cluster(servers.kafka);
  const rig: Omit<Rig, "close"> = { options, signal, servers, cluster, pool, wires, providers, fleet, env, deaths };
  await Promise.all([...SERVICES, ...SERVICES].map((service) => fleet.start(service)));
  return rig;
}

/** The user's environment may name real servers. None of it may reach the drill's services. */
function withoutUsersSettings(): NodeJS.ProcessEnv {
  const names = Object.keys(process.env).filter((name) =>
    /^(ONCEPOST_|KAFKA_|DATABASE_|REDIS_|SCHEMA_REGISTRY_|OTEL_|PG)|_PROXY$/i.test(name),
  );
  return Object.fromEntries(names.map((name) => [name, undefined]));
}
