import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { promisify } from "node:util";
import { SchemaRegistry } from "@kafkajs/confluent-schema-registry";
import { cached } from "@oncepost/infra/stack/cache";
import { kafkaClient, withAdmin } from "@oncepost/runtime/kafka/client";
import { topicSettings } from "@oncepost/runtime/kafka/topics";
import { versions } from "@oncepost/schemas/codec";
import { HARD, startFeedback } from "./support/feedback.js";
import { ROOT } from "./support/system.js";
import { eventually, until } from "./support/until.js";

const run = promisify(execFile);
const SCRIPT = `${ROOT}examples/analysts/bounce_rate.py`;
const REGISTRY = process.env.SCHEMA_REGISTRY_URL;
const registry = new SchemaRegistry({ host: REGISTRY });
const consumers = [];
let f, gate, python, messages, decisions;

/** A way to the real registry that drops every connection until it is opened. */
async function startGate() {
  const url = new URL(REGISTRY);
  const [port, host] = [Number(url.port), url.hostname];
  const gate = { open: false, refused: 0 };
  const server = createServer((socket) => {
    if (!gate.open) return void (gate.refused++, socket.destroy());
    const onward = connect(port, host).on("error", () => socket.destroy());
    socket
      .on("error", () => onward.destroy())
      .pipe(onward)
      .pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  url.host = `127.0.0.1:${server.address().port}`;
  return Object.assign(gate, { url: url.href, close: () => server.close() });
}

/** Gives a list that fills with the topic's records. */
async function tail(name) {
  const topic = `${f.system.env.ONCEPOST_TOPIC_PREFIX}.projections.${name}`;
  await until(async () => (await withAdmin((admin) => admin.listTopics())).includes(topic));
  const records = [];
  const consumer = kafkaClient().consumer({ groupId: `${topic}.test`, maxWaitTimeInMs: 100, retry: { retries: 10 } });
  consumers.push(consumer);
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({
    async eachMessage({ message: { key, value: bytes } }) {
      const value = bytes && (bytes[0] === 0 ? { ...(await registry.decode(bytes)) } : JSON.parse(bytes.toString()));
      records.push({ key: key.toString(), value, bytes });
    },
  });
  return records;
}

const states = ({ id }) => messages.filter(({ key }) => key === id).map(({ value }) => value);
const published = (mail, state) => eventually(() => expect(states(mail).at(-1)).toMatchObject(state));

beforeAll(async () => {
  gate = await startGate();
  const packages = ["confluent-kafka[avro,schemaregistry]==2.12.*"];
  const fetchInto = async (folder) => {
    await run("python3", ["-m", "venv", folder]);
    await run(`${folder}/bin/pip`, ["install", "--quiet", ...packages]);
  };
  let venv;
  [f, venv] = await Promise.all([
    startFeedback({ SCHEMA_REGISTRY_URL: gate.url }),
    cached({ name: "confluent-kafka-2.12", title: "Python's confluent-kafka", fetchInto }, () => undefined),
  ]);
  python = `${venv}/bin/python`;
  [messages, decisions] = await Promise.all([tail("messages"), tail("decisions")]);
}, 300_000);
afterAll(async () => {
  await Promise.all(consumers.map((consumer) => consumer.disconnect()));
  await f.stop();
  gate.close();
});

let bounced, erased;

test("a registry that is down delays only these topics, and a message's changes meanwhile are one record", async () => {
  [bounced, erased] = await Promise.all(["a", "b", "c", "d", "e"].map((id) => f.send("receipt", id)));
  await until(() => gate.refused > 0);
  await f.hear(bounced, "delivered");
  await f.hear(bounced, "bounced", { bounce: HARD, time: 1_800_000_000_000 });
  await f.hear(erased, "bounced", { bounce: HARD });
  expect(await f.send("receipt", "a.2")).toMatchObject({ state: "skipped" });
  expect(messages).toEqual([]);

  gate.open = true;
  await eventually(() => expect(messages).toHaveLength(6));
  expect(states(bounced)).toMatchObject([
    {
      tenant: "north",
      rule: "receipt",
      template: "notice",
      template_version: bounced.template_version,
      state: "accepted",
      accepted_at: bounced.accepted_at.getTime(),
      transport: "bounced",
      bounce_class: "address",
      bounced_at: 1_800_000_000_000,
    },
  ]);
  await eventually(() => expect(decisions).toHaveLength(6));
  expect(decisions.map(({ value }) => value)).toContainEqual(
    expect.objectContaining({ rule: "receipt", outcome: "admitted", source: "stripe", operation_ids: [bounced.id] }),
  );
  const topic = `${f.system.env.ONCEPOST_TOPIC_PREFIX}.projections.messages`;
  expect(await withAdmin((admin) => topicSettings(admin, topic))).toMatchObject({ "cleanup.policy": "compact" });
});

test("erasure leaves a tombstone, and later feedback raises the revision but brings nobody back", async () => {
  await f.finished(await f.api.erase({ address: erased.address }));
  await f.hear(erased, "opened");
  await f.hear(bounced, "opened", { tagged: false });
  await published(bounced, { opens: 1, transport: "bounced" });
  const [first, second] = states(bounced);
  expect(second.revision).toBeGreaterThan(first.revision);
  await eventually(() => expect(states(erased).at(-1)).toBeNull());
  expect(states(erased).filter(Boolean)).toHaveLength(1);
});

test("Python's confluent-kafka computes the bounce rate, with the script that the docs show", async () => {
  const { stdout } = await run(python, [SCRIPT], { env: { ...f.system.env, SCHEMA_REGISTRY_URL: REGISTRY } });
  const rows = await f.system.query(
    `select to_char(accepted_at at time zone 'UTC', 'YYYY-MM-DD') as day, count(*)::int as sent, count(*) filter (where id = $1)::int as bounces
     from oncepost.operations where state = 'accepted' and id <> $2 group by 1 order by 1`,
    bounced.id,
    erased.id,
  );
  const lines = rows.map(
    ({ day, sent, bounces }) => `${day},notice,${sent},${bounces},${((100 * bounces) / sent).toFixed(1)}%`,
  );
  expect(stdout.trim().split("\n")).toEqual(["day,template,sent,bounced,rate", ...lines]);
  expect(readFileSync(`${ROOT}docs/analysts.md`, "utf8")).toContain(readFileSync(SCRIPT, "utf8"));
});

test("the whole state is published again when asked, here by a new process as JSON", async () => {
  await f.system.running("processor").signal("SIGTERM");
  const restarted = await f.system.spawn("start", { SCHEMA_REGISTRY_URL: "", ANALYSTS: "json" }).ready();
  const before = states(bounced).at(-1);
  const env = { ONCEPOST_URL: restarted.urls.console };
  expect((await f.system.cli(["projections", "republish", "--decisions"], env)).code).toBe(0);

  const json = (records) => records.filter(({ bytes }) => bytes?.[0] === "{".charCodeAt(0)).map(({ value }) => value);
  await eventually(() => expect([json(messages).length, json(decisions).length]).toEqual([5, 6]));
  const after = states(bounced).at(-1);
  expect(after).toEqual({ ...before, revision: after.revision });
  expect(after.revision).toBeGreaterThan(before.revision);
  const fields = (name) =>
    versions(name)
      .at(-1)
      .fields.map((field) => field.name)
      .sort();
  expect(Object.keys(after).sort()).toEqual(fields("message"));
  expect(Object.keys(json(decisions)[0]).sort()).toEqual(fields("decision"));
});

test("no record holds an address, though the keys of these rules do", () => {
  expect(bounced.key).toContain("@example.com");
  expect([...messages, ...decisions].filter(({ key, bytes }) => `${key}${bytes}`.includes("example.com"))).toEqual([]);
});
