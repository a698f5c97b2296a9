import { randomUUID } from "node:crypto";
import { jest } from "@jest/globals";
import { freePort } from "@oncepost/infra/stack/ports";
import { consume } from "@oncepost/runtime/kafka/consumer";
import { Publisher } from "@oncepost/runtime/kafka/publisher";
import { ensureTopics } from "@oncepost/runtime/kafka/topics";
import { Service } from "@oncepost/runtime/service/service";
import kafkajs from "kafkajs";
import Broker from "kafkajs/src/broker/index.js";
import { pino } from "pino";
import { eventually, until } from "./support/until.js";

const config = { maxBodyBytes: 1024 * 1024 };
const environment = { ...process.env };
let service;

beforeEach(async () => {
  Object.assign(process.env, environment, {
    ONCEPOST_TOPIC_PREFIX: `test_${randomUUID()}`,
    ONCEPOST_PROCESSOR_PORT: "0",
    ONCEPOST_PARTITIONS: "1",
  });
  service = new Service("processor", config, { close() {} }, pino({ level: "silent" }));
  await service.start(async () => {});
});
afterEach(() => service.stop().finally(() => jest.restoreAllMocks()));

const health = async () => (await fetch(`http://127.0.0.1:${service.server.address().port}/healthz`)).json();

test("with Kafka away, the publisher holds a bounded amount, refuses the rest at once, and lets go of it all", async () => {
  process.env.KAFKA_BROKERS = `127.0.0.1:${await freePort()}`;
  const publisher = new Publisher(service, "events");
  const message = { key: "k", value: Buffer.alloc(1024 * 1024) };
  const flood = () =>
    Promise.all(Array.from({ length: 1000 }, () => publisher.publish([message], 200).catch(({ why }) => why)));
  for (const answers of [await flood(), await flood()]) {
    const held = answers.filter((why) => why === "unavailable").length;
    expect(held).toBeGreaterThan(10);
    expect(held).toBeLessThan(100);
    expect(answers.slice(held)).toEqual(Array(1000 - held).fill("overloaded"));
  }
});

test("a stuck consumer stops fetching and fails its health check, then goes on where it was", async () => {
  await until(() => ensureTopics(config, ["events"]).then(() => true));
  const publisher = new Publisher(service, "events");
  const total = 600;
  await publisher.publish(
    Array.from({ length: total }, () => ({ key: "k", value: Buffer.alloc(50_000) })),
    60_000,
  );

  const batches = [];
  let release;
  const stuck = new Promise((resolve) => (release = resolve));
  consume(service, {
    topic: "events",
    fromBeginning: true,
    async handle([{ records }]) {
      batches.push(records.map(({ offset }) => offset));
      await stuck;
    },
  });
  await until(() => batches.length);
  expect(await health()).toEqual({ ok: true, failing: [] });
  const now = Date.now;
  const clock = jest.spyOn(Date, "now").mockImplementation(() => now() + 120_000);
  expect((await health().finally(() => clock.mockRestore())).failing).toContain("handling events");

  release();
  await eventually(() =>
    expect([...new Set(batches.flat())]).toEqual(Array.from({ length: total }, (_, offset) => offset)),
  );
  // 30 MB waited, and no batch took more than about 9 MB of it.
  expect(Math.max(...batches.map(({ length }) => length))).toBeLessThan(200);
  expect(await health()).toEqual({ ok: true, failing: [] });
});

test("a consumer that fails halfway through joining does not keep its successor waiting for a session", async () => {
  process.env.KAFKA_SESSION_TIMEOUT_MS = "300000";
  await until(() => ensureTopics(config, ["events"]).then(() => true));
  await new Publisher(service, "events").publish([{ key: "k", value: Buffer.from("v") }], 60_000);
  const sync = jest.spyOn(Broker.prototype, "syncGroup").mockRejectedValueOnce(new Error("the connection broke"));
  const values = [];
  consume(service, {
    topic: "events",
    fromBeginning: true,
    handle: async ([{ records }]) => void values.push(...records.map(({ value }) => String(value))),
  });
  await eventually(() => expect(values).toEqual(["v"]));
  expect(sync).toHaveBeenCalledTimes(2);
});

test("a consumer that is put out of its group, and whose first try at joining again breaks off, still joins", async () => {
  await until(() => ensureTopics(config, ["events"]).then(() => true));
  consume(service, { topic: "events", fromBeginning: true, async handle() {} });
  const { heartbeat } = Broker.prototype;
  const beats = jest.spyOn(Broker.prototype, "heartbeat");
  await until(() => beats.mock.calls.length);
  jest.spyOn(Broker.prototype, "joinGroup").mockRejectedValueOnce(new kafkajs.KafkaJSConnectionError("it broke"));
  const evicted = await new Promise((resolve) =>
    beats.mockImplementationOnce(async function (beat) {
      await this.leaveGroup(beat);
      resolve(beat.memberId);
      return heartbeat.call(this, beat);
    }),
  );
  // Far sooner than a stall is noticed.
  await until(() => beats.mock.calls.some(([{ memberId }]) => memberId !== evicted), 15_000);
});
