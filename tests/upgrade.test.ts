// What each release stored must open whole in this one. tests/make-fixture.ts made the fixtures.
import { readdirSync, readFileSync } from "node:fs";
import { kafkaClient } from "@oncepost/runtime/kafka/client";
import { envelopes } from "@oncepost/schemas/event";
import { wakes } from "@oncepost/schemas/outbox";
import { rejections } from "@oncepost/schemas/rejection";
import kafkajs from "kafkajs";
import { eventually, until } from "./support/until.js";
import { createInstallation, FIXTURES, migrationDigest, type TopicRecord } from "./support/upgrade.js";

const CODECS = { events: envelopes, feedback: envelopes, outbox: wakes, rejections };

describe.each(readdirSync(FIXTURES))("what %s stored", (release) => {
  const read = (file: string) => readFileSync(`${FIXTURES}/${release}/${file}`, "utf8");
  const { migrations, token } = JSON.parse(read("release.json"));
  const records: TopicRecord[] = JSON.parse(read("topics.json"));

  test("came from migrations that have not been edited since: add a new one instead", () => {
    const present = Object.keys(migrations).map((file) => [file, migrationDigest(file)]);
    expect(Object.fromEntries(present)).toEqual(migrations);
  });

  test.each(Object.entries(CODECS))("in the %s topic decodes", (name, codec) => {
    // An empty record only moves an offset.
    const held = records.filter(({ topic, base64 }) => topic === name && base64);
    const tenants = held.map(({ base64 }) => codec.decode(Buffer.from(base64, "base64")).tenant);
    expect(new Set(tenants)).toEqual(new Set(["shop"]));
  });

  describe("once restored and started", () => {
    let shop: Awaited<ReturnType<typeof createInstallation>>;
    const api = () => shop.api(token);
    const mailed = () =>
      [...shop.resend.inbox, ...shop.smtp.inbox].map(({ recipient }) => recipient.split("@")[0]).sort();

    beforeAll(async () => {
      shop = await createInstallation({ UPGRADED: "yes" });
      const { system, prefix } = shop;
      await system.query(read("database.sql"));
      await system.query("update oncepost.offsets set topic = replace(topic, 'oncepost', $1)", prefix);
      // The ingress makes the topics.
      await system.start("ingress");
      const producer = kafkaClient().producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
      await producer.connect();
      for (const { topic, partition, key, base64 } of records) {
        const messages = [{ partition, key, value: Buffer.from(base64, "base64") }];
        await until(() => producer.send({ topic: `${prefix}.${topic}`, messages }));
      }
      await producer.disconnect();
      await system.start("processor", "dispatcher", "console");
    });
    afterAll(() => shop.stop());

    test("parked and unread events are decided, and the rest stands as it was", async () => {
      await eventually(async () =>
        expect(await shop.states()).toEqual({
          accepted: "accepted",
          bounced: "accepted",
          canceled: "canceled",
          parked: "accepted",
          pending: "pending",
          unknown: "unknown",
          unread: "accepted",
        }),
      );
      expect(mailed()).toEqual(["parked", "unread"]);
    });

    test("an old token reads the timeline, the payload, the mail and the audit trail", async () => {
      await eventually(async () => {
        const { entries } = await api().timeline({ q: "accepted@example.com" });
        const words = entries.map((one) => [one.kind, one.outcome ?? one.feedback ?? one.duplicate].join(" "));
        const expected = ["delivery false", "delivery true", "decision admitted", "decision duplicate"];
        expected.push("attempt accepted", "feedback delivered", "feedback opened");
        expect(words).toEqual(expect.arrayContaining(expected));
      });
      const { events, operations } = await api().timeline({ q: "evt_accepted" });
      const { mail } = await api().showMessage({ id: operations[0].id, reason: "a test" });
      const { text } = await api().showPayload({ id: events[0].id, reason: "a test" });
      expect([mail.subject, JSON.parse(text).type]).toEqual(["receipt for accepted", "receipt"]);
      expect((await api().audit({})).items).toContainEqual(
        expect.objectContaining({ actor: "ada", reason: "the customer asked" }),
      );
    });

    test("a redelivery, another event of a sent fact, and mail to a suppressed address send nothing", async () => {
      const duplicates = await shop.count("duplicates");
      await shop.order("receipt", "accepted");
      await shop.order("keyless", "unknown", "evt_new");
      await shop.order("keyless", "bounced", "evt_newer");
      await eventually(async () => {
        expect(await shop.count("duplicates")).toBe(duplicates + 1);
        expect((await api().timeline({ q: "evt_new" })).entries).toContainEqual(
          expect.objectContaining({ kind: "decision", outcome: "duplicate" }),
        );
        expect(await shop.count("operations where state = 'skipped' and reason like '%suppressed%'")).toBe(1);
      });
      expect(mailed()).toEqual(["parked", "unread"]);
    });

    test("pending mail and a replayed dead letter go out once", async () => {
      expect((await api().work({ list: "dead-letters" })).items).toHaveLength(2);
      await api().resume({ kind: "rule", name: "held" });
      const { id } = await api().replay({ deadLetters: true });
      await until(async () => (await api().job({ id })).finishedAt);
      await api().confirmJob({ id });
      await eventually(async () =>
        expect(await shop.states()).toMatchObject({ pending: "accepted", dead: "accepted" }),
      );
      expect(mailed()).toEqual(["dead", "parked", "pending", "unread"]);
      expect(await shop.count("incidents")).toBe(0);
    });
  });
});
