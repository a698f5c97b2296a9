import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { isListening } from "@oncepost/infra/stack/lock";
import { runningStack, startStack } from "@oncepost/infra/stack/stack";
import kafkajs from "kafkajs";
import pg from "pg";
import { until } from "./support/until.js";

// Only its owner can enter this folder, which is what trips Postgres when root starts it as another user.
const scratch = mkdtempSync(join(tmpdir(), "oncepost-stack-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const privately = (name, options) => startStack({ dataDir: join(scratch, name), environment: {}, ...options });
const isOpen = (port) => isListening({ host: "127.0.0.1", port });
const script = (body) => ["--input-type=module", "--eval", body];

async function query(url, sql) {
  const client = new pg.Client(url);
  await client.connect();
  return client.query(sql).finally(() => client.end());
}

async function withAdmin(brokers, work) {
  const admin = new kafkajs.Kafka({ brokers: brokers.split(","), logLevel: 0, connectionTimeout: 20_000 }).admin();
  await admin.connect();
  return work(admin).finally(() => admin.disconnect());
}

test.concurrent("servers die with a killed parent, and the next start finds their data", async () => {
  const dataDir = join(scratch, "with space é");
  const parent = spawn(
    process.execPath,
    script(`import { startStack } from "@oncepost/infra/stack/stack";
      const { env, servers } = await startStack({ dataDir: ${JSON.stringify(dataDir)}, needs: ["kafka", "postgres", "redis"], environment: {} });
      console.log(JSON.stringify({ env, ports: [servers.kafka[0].port, servers.postgres.port, servers.redis.port] }));`),
    { stdio: ["ignore", "pipe", "inherit"] },
  );
  try {
    const { env, ports } = JSON.parse(await once(parent.stdout, "data"));
    await query(env.DATABASE_URL, "create table kept as select 42 as answer");
    await withAdmin(env.KAFKA_BROKERS, (admin) => admin.createTopics({ topics: [{ topic: "kept" }] }));
    expect(await runningStack(dataDir)).toEqual(env);
    await expect(startStack({ dataDir, needs: [] })).rejects.toThrow(`A local stack is already running on ${dataDir}`);

    parent.kill("SIGKILL");
    await until(async () => !(await Promise.all(ports.map(isOpen))).includes(true));
    expect(await runningStack(dataDir)).toBeUndefined();
  } finally {
    parent.kill("SIGKILL");
  }

  const stack = await startStack({ dataDir, needs: ["kafka", "postgres"], environment: {} });
  try {
    expect((await query(stack.env.DATABASE_URL, "table kept")).rows).toEqual([{ answer: 42 }]);
    expect(await withAdmin(stack.env.KAFKA_BROKERS, (admin) => admin.listTopics())).toEqual(["kept"]);
  } finally {
    await stack.stop();
  }
  expect([await isOpen(stack.servers.kafka[0].port), await isOpen(stack.servers.postgres.port)]).toEqual([
    false,
    false,
  ]);
});

test.concurrent("Postgres is durable, wants its password, and comes back from a kill on the same port", async () => {
  const deaths = [];
  const onDeath = (message) => deaths.push(message);
  const { env, servers, stop } = await privately("kill", {
    needs: ["postgres"],
    postgres: { work_mem: "7MB" },
    onDeath,
  });
  try {
    const settings = "select current_setting('fsync') as fsync, current_setting('work_mem') as work_mem";
    expect((await query(env.DATABASE_URL, settings)).rows).toEqual([{ fsync: "on", work_mem: "7MB" }]);
    await expect(query(env.DATABASE_URL.replace("@", "x@"), "select")).rejects.toThrow("password authentication");

    await query(env.DATABASE_URL, "create table kept as select 42 as answer");
    await servers.postgres.kill();
    await expect(query(env.DATABASE_URL, "select")).rejects.toThrow("ECONNREFUSED");
    await servers.postgres.start();
    expect((await query(env.DATABASE_URL, "table kept")).rows).toEqual([{ answer: 42 }]);
  } finally {
    await stop();
  }
  expect(deaths).toEqual([]);
});

test.concurrent("a death that nobody asked for is reported, and a busy port is named", async () => {
  const deaths = [];
  const { servers, stop } = await privately("death", { needs: ["redis"], onDeath: (message) => deaths.push(message) });
  const squatter = createServer();
  try {
    process.kill(servers.redis.pid, "SIGKILL");
    await until(() => deaths.length > 0);
    expect(deaths).toEqual([expect.stringMatching(/^Redis stopped unexpectedly \(SIGKILL\)/)]);

    await once(squatter.listen(servers.redis.port, "127.0.0.1"), "listening");
    await expect(servers.redis.start()).rejects.toThrow(`another program has port ${servers.redis.port}`);
  } finally {
    squatter.close();
    await stop();
  }
});

test.concurrent("a server that refuses to start is quoted, and takes the others down with it", async () => {
  const start = privately("refusal", { needs: ["postgres", "redis"], postgres: { no_such_setting: 1 } });
  await expect(start).rejects.toThrow(/^Postgres did not start.*unrecognized configuration parameter/s);
  expect(readFileSync(join(scratch, "refusal", "redis.log"), "utf8")).toMatch(/ready to exit/);
});

test("a server that has a URL in the environment is not started", async () => {
  const environment = { KAFKA_BROKERS: "127.0.0.1:1", DATABASE_URL: "postgres://127.0.0.1:1/x" };
  const { env, servers, stop } = await privately("given", { needs: ["kafka", "postgres"], environment });
  await stop();
  expect({ env, servers }).toEqual({ env: environment, servers: { kafka: [] } });
});

test("a missing program is named, with what to install", async () => {
  const code = script(`import { startStack } from "@oncepost/infra/stack/stack";
    await startStack({ dataDir: process.env.ONCEPOST_CACHE_DIR, needs: ["redis"] }).catch((e) => console.log(e.name, e.message));`);
  const env = { PATH: "", ONCEPOST_CACHE_DIR: join(scratch, "bare") };
  const { stdout } = await promisify(execFile)(process.execPath, code, { env });
  expect(stdout).toMatch(/^ConfigError Redis or Valkey is missing\..*apt install redis-server.*\n$/);
});

test("processes that want one download at once fetch it once, in place of an interrupted one", async () => {
  const folder = join(scratch, "cache", "thing");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "half"), "");
  const code = script(`import { cached } from "@oncepost/infra/stack/cache";
    import { mkdir } from "node:fs/promises";
    import { setTimeout } from "node:timers/promises";
    await cached({ name: "thing", title: "it", fetchInto: (to) => setTimeout(500).then(() => mkdir(to)).then(() => console.log("fetched")) }, () => {});`);
  const env = { ONCEPOST_CACHE_DIR: join(scratch, "cache") };
  const runs = await Promise.all([1, 2, 3].map(() => promisify(execFile)(process.execPath, code, { env })));
  expect(runs.map(({ stdout }) => stdout).join("")).toBe("fetched\n");
  expect(existsSync(join(folder, "half"))).toBe(false);
});
