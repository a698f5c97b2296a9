import { once } from "node:events";
import { createServer } from "node:net";
import { judgeTopic } from "@oncepost/cli/doctor/kafka";
import { startResend } from "@oncepost/infra/fakes/resend";
import { withAdmin } from "@oncepost/runtime/kafka/client";
import { System } from "./support/system.js";
import { eventually } from "./support/until.js";

const KEY = "re_a_good_key";

/** A case has an installation and a provider of its own. */
function scenario(name: string, run) {
  test.concurrent(name, async () => {
    const resend = await startResend({ apiKey: KEY });
    const system = await System.create("tests/configs/doctor.config.ts", {
      RESEND_BASE_URL: resend.url,
      RESEND_API_KEY: KEY,
    });
    async function doctor(env = {}, timeout = "60") {
      const { code, stdout } = await system.cli(["doctor", "--json", "--timeout", timeout], env);
      const { ok, findings } = JSON.parse(stdout);
      expect(code).toBe(ok ? 0 : 1);
      expect(findings.filter(({ status, fix }) => /failure|warning/.test(status) && !fix)).toEqual([]);
      const lines = findings.map(({ status, check, message }) => `${status} ${check}: ${message}`);
      return { ok, lines, text: lines.join("\n") };
    }
    await run({ system, resend, doctor }).finally(() => Promise.all([system.stop(), resend.close()]));
  });
}

scenario("passes a new installation, and changes nothing", async ({ system, resend, doctor }) => {
  const { REDIS_URL, SCHEMA_REGISTRY_URL } = process.env;
  await eventually(async () => expect((await fetch(`${SCHEMA_REGISTRY_URL}/subjects`)).ok).toBe(true));
  const { ok, text } = await doctor({ REDIS_URL, SCHEMA_REGISTRY_URL });
  expect(text).not.toContain("failure");
  expect(ok).toBe(true);
  for (const check of ["config", "tenants", "secrets", "mailers", "postgres", "kafka", "redis", "registry"]) {
    expect(text).toContain(`ok ${check}:`);
  }
  expect(text).toMatch(/warning postgres: Migrations to apply: 001.*warning kafka: Topics that do not exist/s);
  expect(await system.query("select from pg_namespace where nspname = 'oncepost'")).toEqual([]);
  expect((await withAdmin((admin) => admin.listTopics())).join()).not.toContain(system.env.ONCEPOST_TOPIC_PREFIX);
  expect(resend.inbox).toEqual([]);
});

scenario("names every fault in one run", async ({ system, doctor }) => {
  const prefix = system.env.ONCEPOST_TOPIC_PREFIX;
  const configEntries = [{ name: "cleanup.policy", value: "compact" }];
  await withAdmin((admin) =>
    admin.createTopics({ topics: [{ topic: `${prefix}.events`, configEntries }], waitForLeaders: false }),
  );
  await system.cli(["migrate"]);
  await system.query("insert into oncepost.incidents (kind, detail) values ('expired', 'Lost 2 records.')");
  await system.query(`alter database ${prefix} set synchronous_commit = off`);
  const { ok, text } = await doctor({ RESEND_API_KEY: "re_a_wrong_key" });
  expect(ok).toBe(false);
  expect(text).toMatch(/failure mailers: "default" of tenants "north", "south"/);
  expect(text).toContain("failure postgres: synchronous_commit is off");
  expect(text).toContain("failure incidents: Lost 2 records.");
  for (const fault of ["A write is confirmed from one broker's memory", "Compaction", "It takes messages of up to"]) {
    expect(text).toContain(`failure kafka: ${prefix}.events: ${fault}`);
  }
  expect(text).not.toContain("re_a_wrong_key");
});

scenario("gives up on silent servers, goes on without a config, and prints no secret", async ({ doctor }) => {
  const silent = createServer((socket) => socket.resume().on("error", () => undefined));
  await once(silent.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(silent.address() as { port: number }).port}`;
  const url = (scheme: string) => `${scheme}://user:hunter2@${host}/0`;
  const servers = { DATABASE_URL: url("postgres"), REDIS_URL: url("redis"), SCHEMA_REGISTRY_URL: url("http") };
  const { text } = await doctor({ ...servers, KAFKA_BROKERS: host, BROKEN: "yes" }, "1").finally(() => silent.close());
  for (const check of ["postgres", "kafka", "redis", "registry"])
    expect(text).toContain(`failure ${check}: No answer in 1 s.`);
  expect(text).toMatch(/failure config: .*cannot use \[secret\] at postgres:\/\/user:\[secret\]@/);
  expect(text).not.toMatch(/hunter2|re_a_good_key/);
});

scenario("stays short with 10,000 tenants, and tries 20 of their accounts", async ({ doctor }) => {
  const { lines, text } = await doctor({ CROWD: "yes" });
  expect(text).toMatch(/failure tenants: For tenant "t0": .*NOT_SET/);
  expect(text).toMatch(/warning secrets: For tenants "t1", "t3", "t5" and 4,997 more: .* ends within 3 days/);
  expect(text).toContain("warning mailers: Not tried: 9,980 more accounts.");
  expect(text).not.toMatch(/whsec_|re_own_key/);
  expect(lines.length).toBeLessThan(30);
});

test.each([
  [{}, 3, 3, "ok"],
  [{ "retention.ms": "-1" }, 3, 3, "ok"],
  [{}, 3, 2, "warning"],
  [{}, 3, 1, "failure"],
  [{}, 2, 2, "warning"],
  [{}, 1, 1, "failure"],
  [{ "flush.messages": "1" }, 1, 1, "warning"],
  [{ "min.insync.replicas": "1" }, 3, 3, "failure"],
  [{ "unclean.leader.election.enable": "true" }, 3, 3, "failure"],
  [{ "retention.ms": "604800000" }, 3, 3, "warning"],
  [{ "retention.ms": "3600000" }, 3, 3, "failure"],
  [{ "retention.bytes": "1000000" }, 3, 3, "warning"],
  [{ "compression.type": "zstd" }, 3, 3, "failure"],
])("a topic with %j, %i replicas and %i in sync: %s", (changed, replicas, inSync, status) => {
  const usual = {
    "min.insync.replicas": "2",
    "retention.ms": "2592000000",
    "retention.bytes": "-1",
    "max.message.bytes": "9",
  };
  const partitions = [{ replicas: [1, 2, 3].slice(0, replicas), isr: [1, 2, 3].slice(0, inSync) }];
  expect(judgeTopic({ name: "events", partitions, settings: { ...usual, ...changed } }, 9)).toMatchObject([{ status }]);
});
