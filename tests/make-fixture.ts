// Runs this release, and keeps what it stored in tests/fixtures/VERSION, for every later release to open.
// After `npm run build`: node --import ./register.js tests/make-fixture.ts
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beside, program } from "@oncepost/infra/stack/programs";
import { startStack } from "@oncepost/infra/stack/stack";
import { kafkaClient, withAdmin } from "@oncepost/runtime/kafka/client";
import { PIPELINE } from "@oncepost/runtime/kafka/topics";
import { ROOT } from "./support/system.js";
import { until } from "./support/until.js";
import { createInstallation, FIXTURES, migrationDigest, MIGRATIONS, type TopicRecord } from "./support/upgrade.js";

const dataDir = mkdtempSync(join(tmpdir(), "oncepost-fixture-"));
const stack = await startStack({ dataDir, needs: ["kafka", "postgres"] });
Object.assign(process.env, stack.env);
const shop = await createInstallation();
try {
  const token = await leaveWorkInEveryState();
  await leaveRecordsUnread();
  const migrations = Object.fromEntries(readdirSync(MIGRATIONS).map((file) => [file, migrationDigest(file)]));
  save({ "database.sql": await dump(), "topics.json": await readTopics(), "release.json": { migrations, token } });
} finally {
  await shop.stop();
  await stack.stop();
  rmSync(dataDir, { recursive: true, force: true });
}

/** Gives the secret of an operator's token. */
async function leaveWorkInEveryState() {
  const { system, order, post, count } = shop;
  const reaches = (name: string, state: string) => until(async () => (await shop.states())[name] === state);
  const [running] = await system.start("start");
  const { secret } = await shop.api().createToken({ name: "ada", role: "operator" });
  const api = shop.api(secret);
  await api.pause({ kind: "rule", name: "held", reason: "until the upgrade" });
  const pausedAt = Date.now();

  shop.smtp.faults.add("accept-then-hang-up");
  await order("keyless", "unknown");
  for (const name of ["accepted", "accepted", "bounced", "parked", "dead"]) await order("receipt", name);
  await post("stripe", '{"id": "evt_cut", "type');
  await post("stripe", {}, "whsec_forged");
  await Promise.all([reaches("accepted", "accepted"), reaches("bounced", "accepted"), reaches("unknown", "unknown")]);
  await report("accepted", "delivered");
  await report("bounced", "bounced", { bounce: { type: "Permanent", message: "550 5.1.1 No such user" } });
  await report("stranger", "delivered");

  // A pause takes hold within 2 s.
  await until(() => Date.now() > pausedAt + 2500);
  for (const name of ["pending", "canceled"]) await order("held", name);
  await Promise.all([reaches("pending", "pending"), reaches("canceled", "pending")]);
  const [{ id }] = await system.query("select id from oncepost.operations where record_id = 'canceled'");
  await api.cancel({ id, reason: "the customer asked" });

  const filled = ["duplicates", "parked", "suppressions", "unmatched", "rejections", "touches"];
  for (const table of filled) await until(() => count(table));
  await until(async () => (await count("dead_letters")) === 2 && (await count("feedback")) === 3);
  await running!.signal("SIGTERM");
  return secret;
}

/** With only an ingress running, so that the topics are ahead of the database. */
async function leaveRecordsUnread() {
  const [ingress] = await shop.system.start("ingress");
  await shop.order("receipt", "unread");
  await shop.order("receipt", "accepted", "evt_accepted_again");
  await report("accepted", "opened");
  await ingress!.signal("SIGTERM");
}

function report(order: string, type: string, more = {}) {
  const to = `${order}@example.com`;
  const data = { email_id: shop.resend.mailTo(to)[0]?.id ?? "of-another-sender", to: [to], ...more };
  return shop.post("resend", { type: `email.${type}`, created_at: new Date().toISOString(), data });
}

/** Plain SQL, without what only psql or the newest Postgres would take. */
async function dump() {
  const options = ["--inserts", "--no-owner", "--no-privileges", shop.system.env.DATABASE_URL!];
  const text = execFileSync(beside(await program("postgres"), "pg_dump"), options, { encoding: "utf8" });
  const lines = text.split("\n").filter((line) => !/^(--|\\(un)?restrict|SET \w+_timeout|$)/.test(line));
  return lines.join("\n").replaceAll(`'${shop.prefix}.`, "'oncepost.");
}

async function readTopics() {
  const topics = PIPELINE.map((topic) => `${shop.prefix}.${topic}`);
  const ends = await withAdmin((admin) => Promise.all(topics.map((topic) => admin.fetchTopicOffsets(topic))));
  const total = ends.flat().reduce((sum, { high }) => sum + Number(high), 0);
  const records: TopicRecord[] = [];
  const consumer = kafkaClient().consumer({ groupId: `${shop.prefix}.fixture`, maxWaitTimeInMs: 100 });
  await consumer.subscribe({ topics, fromBeginning: true });
  await consumer.run({
    async eachMessage({ topic, partition, message: { key, value } }) {
      const name = topic.slice(shop.prefix.length + 1);
      records.push({ topic: name, partition, key: `${key}`, base64: value!.toString("base64") });
    },
  });
  await until(() => records.length === total).finally(() => consumer.disconnect());
  return records.sort((one, other) => one.topic.localeCompare(other.topic) || one.partition - other.partition);
}

function save(files: Record<string, string | object>) {
  const folder = join(FIXTURES, JSON.parse(readFileSync(`${ROOT}package.json`, "utf8")).version);
  mkdirSync(folder, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(folder, name), `${typeof content === "string" ? content : JSON.stringify(content, null, 2)}\n`);
  }
  console.log(`Wrote ${folder}`);
}
