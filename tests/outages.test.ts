import { createPipeline, payment } from "./support/pipeline.js";
import { startSecureStack } from "./support/secure-stack.js";
import { eventually, until } from "./support/until.js";

let servers;
let p;

beforeAll(async () => {
  servers = await startSecureStack();
  p = await createPipeline(servers.env);
}, 180_000);
afterAll(async () => {
  await p?.stop();
  await servers?.stop();
});

const status = async (service, path) => (await fetch(`${p.system.url(service)}${path}`)).status;

describe("with TLS, SASL, ACLs and PgBouncer", () => {
  test("where we may not create topics, one message says how to create them all", async () => {
    const { code, stderr } = await p.system.cli(["ingress"]);
    expect(code).toBe(1);
    const commands = [...stderr.matchAll(/--topic (\S+) --partitions (\d+) --replication-factor (\d+) (.*)/g)];
    const topics = commands.map(([, topic, partitions, replicas, settings]) => ({
      topic,
      numPartitions: Number(partitions),
      replicationFactor: Number(replicas),
      configEntries: [...settings.matchAll(/--config (\S+)=(\S+)/g)].map(([, name, value]) => ({ name, value })),
    }));
    expect(topics.find(({ topic }) => topic.endsWith(".events")).configEntries).toContainEqual({
      name: "flush.messages",
      value: "1",
    });
    await servers.admin.createTopics({ topics });
    await p.system.start("start");
  });

  test("a wrong Kafka password stops start-up, and names the setting but not its value", async () => {
    const { code, stderr, stdout } = await p.system.cli(["ingress"], { KAFKA_SASL_PASSWORD: "not-the-password" });
    expect(code).toBe(1);
    expect(stderr).toContain("KAFKA_SASL_PASSWORD");
    expect(stdout + stderr).not.toContain("not-the-password");
  });

  test("each order gets one email, and Postgres sees only TLS", async () => {
    const traffic = p.traffic("secure");
    await traffic.flows();
    await traffic.end();
    const connections = "pg_stat_ssl join pg_stat_activity using (pid) where datname = current_database()";
    expect(await p.count(`${connections} and backend_type = 'client backend' and not ssl`)).toBe(0);
    const direct = await p.system.cli(["migrate"], { DATABASE_URL: servers.directUrl });
    expect(direct).toMatchObject({ code: 0, stdout: expect.stringContaining("001_pipeline") });
  });
});

describe("with a server down", () => {
  test("Postgres: webhooks are answered 200, and mail follows when it returns", async () => {
    const { postgres } = servers.stack.servers;
    await postgres.kill();
    const orders = ["down-1", "down-2", "down-3"].map((id) => p.shop.put({ id }).id);
    for (const order of orders) expect(await p.post(payment(order))).toMatchObject({ status: 200 });
    expect(await status("processor", "/readyz")).toBe(503);
    expect([await status("processor", "/healthz"), await status("ingress", "/readyz")]).toEqual([200, 200]);
    expect(orders.flatMap(p.mail)).toEqual([]);

    await postgres.start();
    for (const order of orders) await p.reaches(order, "accepted");
    expect(orders.map((order) => p.mail(order).length)).toEqual([1, 1, 1]);
    expect(await p.count("oncepost.incidents")).toBe(0);
  });

  test("Kafka: nothing is acknowledged, and the provider's retry earns one email", async () => {
    const [broker] = servers.stack.servers.kafka;
    await broker.kill();
    p.shop.put({ id: "refused" });
    const event = payment("refused");
    const answers = await Promise.all([p.post(event), p.post(payment("never"))]);
    expect(answers.map(({ status, headers }) => [status, headers.has("retry-after")])).toEqual([
      [503, true],
      [503, true],
    ]);
    expect([await status("ingress", "/readyz"), await status("ingress", "/healthz")]).toEqual([503, 200]);

    await broker.start();
    await until(async () => (await status("ingress", "/readyz")) === 200);
    await p.deliver(event);
    await p.reaches("refused", "accepted");
    expect(p.mail("refused")).toHaveLength(1);
    expect(await p.count("oncepost.events where resource = 'pi_never'")).toBe(0);
    await eventually(async () => expect(await p.count("oncepost.outbox")).toBe(0));
    expect(p.system.running("processor").alive).toBe(true);
  });
});
