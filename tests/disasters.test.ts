import { withAdmin } from "@oncepost/runtime/kafka/client";
import { topicSettings } from "@oncepost/runtime/kafka/topics";
import { signDelivery, sources } from "oncepost";
import { createPipeline, payment, stripeEvent } from "./support/pipeline.js";
import { eventually, until } from "./support/until.js";

let p;
let topic;

beforeAll(async () => {
  p = await createPipeline({ ONCEPOST_PARTITIONS: "1" });
  topic = `${p.system.env.ONCEPOST_TOPIC_PREFIX}.events`;
  await p.system.start("ingress", "processor", "dispatcher", "console");
});
afterAll(() => p.stop());

const open = () => p.system.query("select kind, detail from oncepost.incidents where resolved_at is null");

async function mailed(...orders) {
  for (const id of orders) await p.deliver(payment(p.shop.put({ id }).id));
  for (const id of orders) await p.reaches(id, "accepted");
}

async function recover(...more) {
  const { code, stdout, stderr } = await p.operate("recover", "--yes", "--json", ...more);
  expect({ code, stderr }).toMatchObject({ code: 0 });
  expect(await open()).toEqual([]);
  return JSON.parse(stdout);
}

/** Lag tools read these, and they are what gives a restore away. */
const committedToKafka = (kind = "events") =>
  eventually(() =>
    withAdmin(async (admin) => {
      const [topic, groupId] = [kind, `processor.${kind}`].map(
        (name) => `${p.system.env.ONCEPOST_TOPIC_PREFIX}.${name}`,
      );
      const [[{ partitions }], [{ high }]] = [
        await admin.fetchOffsets({ groupId, topics: [topic] }),
        await admin.fetchTopicOffsets(topic),
      ];
      expect(partitions[0].offset).toBe(high);
    }),
  );

test("a restore halts sending by itself, and recovery mails nobody again", async () => {
  await mailed("before");
  p.shop.put({ id: "pending-in-backup", held: true });
  await p.deliver(stripeEvent("reminder", "pending-in-backup"));
  await p.reaches("pending-in-backup", "pending");
  // It was not due when the backup was made, but is by the time that the database is lost.
  const restore = await p.system.backUp("update oncepost.operations set due_at = now() where state = 'pending'");

  p.shop.put({ id: "pending-in-backup", held: false });
  await p.hasten("pending-in-backup");
  await p.reaches("pending-in-backup", "accepted");
  await mailed("since", "heard-of", "parked-now");
  p.shop.put({ id: "by-smtp" });
  await p.deliver(stripeEvent("by_smtp", "by-smtp"));
  await p.reaches("by-smtp", "accepted");
  const [{ id, operationId }] = p.mail("heard-of");
  const feedback = signDelivery(sources.resend(), {
    secret: `whsec_${btoa("north")}`,
    url: `${p.system.url("ingress")}/hooks/north/resend`,
    body: {
      type: "email.delivered",
      created_at: new Date(),
      data: { email_id: id, to: ["heard-of@example.com"], tags: { op_id: operationId } },
    },
  });
  expect((await fetch(feedback.url, feedback)).status).toBe(200);
  await committedToKafka();
  p.shop.put({ id: "parked-now", state: "pending" });
  const requests = p.resend.requests.length;

  await restore();
  const downSince = new Date().toISOString();
  await eventually(async () =>
    expect(await open()).toEqual([{ kind: "restored", detail: expect.stringContaining("restored from a backup") }]),
  );
  // No new record is needed for the processor to go back.
  await p.reaches("by-smtp", "pending");
  await p.deliver(payment(p.shop.put({ id: "during" }).id));
  await p.reaches("during", "pending");
  await until(() => p.system.logs().includes("Sending is halted"));
  expect(p.resend.requests).toHaveLength(requests);

  expect(await recover("--down-since", downSince)).toEqual({ unknown: 3, accepted: 1, deadLetters: 1 });
  await p.reaches("during", "accepted");
  for (const order of ["pending-in-backup", "since", "by-smtp"]) await p.reaches(order, "unknown");
  await p.reaches("heard-of", "accepted");
  await mailed("after");
  expect(p.resend.requests).toHaveLength(requests + 2);
  expect(p.smtp.inbox).toHaveLength(1);
});

test("a restore shows even when only mail, and no webhook, came after the backup", async () => {
  p.shop.put({ id: "quiet", held: true });
  await p.deliver(stripeEvent("reminder", "quiet"));
  await p.reaches("quiet", "pending");
  const restore = await p.system.backUp(
    "update oncepost.operations set due_at = now(); update oncepost.queue set due_at = now()",
  );
  const ticks = async () =>
    (await p.system.query("select next_offset from oncepost.offsets where topic like '%.feedback'"))[0].next_offset;
  const before = await ticks();
  p.shop.put({ id: "quiet", held: false });
  await p.hasten("quiet");
  await p.reaches("quiet", "accepted");
  await until(async () => (await ticks()) !== before);
  await committedToKafka("feedback");

  // Nothing that remembers the lost database is left running.
  for (const service of ["dispatcher", "processor"]) await p.system.running(service).signal("SIGTERM");
  await restore();
  await p.system.start("dispatcher", "processor");
  await until(async () => (await open()).length);
  await recover();
  await p.reaches("quiet", "unknown");
  expect(p.mail("quiet")).toHaveLength(1);
});

test("a restore can also be declared", async () => {
  expect(await p.system.cli(["halt"])).toMatchObject({ code: 0 });
  expect(await open()).toMatchObject([{ kind: "restored" }]);
  expect(await recover()).toMatchObject({ accepted: 0, deadLetters: 0 });
  await mailed("resumed");
  expect(p.mail("resumed")).toHaveLength(1);
});

test("records that retention took before they were read are named, and the rest goes on", async () => {
  await p.system.running("processor").signal("SIGTERM");
  for (const id of ["lost-1", "lost-2"]) await p.deliver(payment(p.shop.put({ id }).id));
  await withAdmin(async (admin) => {
    const partitions = await admin.fetchTopicOffsets(topic);
    await admin.deleteTopicRecords({ topic, partitions });
  });
  await p.system.start("processor");
  await mailed("kept");
  expect(await open()).toEqual([
    { kind: "expired", detail: expect.stringMatching(/lost 2 records .* to retention.*backfill/) },
  ]);
  await recover();
  await mailed("lost-1");
  expect(["lost-1", "lost-2", "kept"].map((order) => p.mail(order).length)).toEqual([1, 0, 1]);
});

test("a recreated topic is read from its start, even when it has grown past the stored offset", async () => {
  await p.system.running("processor").signal("SIGTERM");
  const [{ next }] = await p.system.query(
    "select next_offset::int as next from oncepost.offsets where topic = $1",
    topic,
  );
  await withAdmin(async (admin) => {
    const configEntries = [
      { name: "max.message.bytes", value: (await topicSettings(admin, topic))["max.message.bytes"] },
    ];
    await admin.deleteTopics({ topics: [topic] });
    await until(() =>
      admin.createTopics({ topics: [{ topic, numPartitions: 1, configEntries }], waitForLeaders: false }),
    );
  });
  const orders = Array.from({ length: next + 2 }, (_, index) => `anew-${index}`);
  for (const id of [...orders, "kept"]) await p.deliver(payment(p.shop.put({ id }).id));
  await p.system.start("processor");
  for (const id of orders) await p.reaches(id, "accepted");
  expect(await open()).toEqual([{ kind: "recreated", detail: expect.stringContaining("was recreated") }]);
  await recover();
  expect([...orders, "kept"].map((order) => p.mail(order).length)).toEqual([...orders, "kept"].map(() => 1));
});
