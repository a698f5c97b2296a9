// Writes whose COMMIT is sent before their answers are read, so Postgres alone must refuse them.
import { randomUUID } from "node:crypto";
import { RestoreWatch } from "@oncepost/runtime/restore";
import { claim } from "@oncepost/runtime/store/attempts";
import { recordOutcome } from "@oncepost/runtime/store/decisions";
import { readHalt, refuseIfRestored } from "@oncepost/runtime/store/incidents";
import { advanceOffsets, openPartitions, readOffsets } from "@oncepost/runtime/store/offsets";
import { leaseParked } from "@oncepost/runtime/store/parked";
import { createStore } from "./support/store.js";

let system, db, stop;

beforeAll(async () => {
  ({ system, db, stop } = await createStore());
});
afterAll(() => stop());

const atOnce = (work) => db.transaction(work, { routine: true, atOnce: true });
const step = (name, after?) => ({ step: { name, after, kind: "http" }, target: { id: "" } });
const admission = (key, planned = [step("only")], mode = "live") => ({
  event: { id: randomUUID(), tenant: "t", resource: key },
  rule: "r",
  mode,
  verdict: { kind: "admit", key, planned },
});
const record = (tx, ...rulings) => recordOutcome(tx, "installation", { rulings, parked: [], dead: [] });
const operations = (key) => system.query("select * from oncepost.operations where key = $1 order by step", key);

async function attemptAt(...keys) {
  await atOnce((tx) => record(tx, ...keys.map((key) => admission(key))));
  const id = randomUUID();
  const request = { tenant: "t", provider: "", account: "", idempotencyKey: "", format: "", body: "" };
  return {
    ...request,
    id,
    requestId: id,
    leaseMs: 1,
    checks: 0,
    operations: (await Promise.all(keys.map(operations))).flat(),
  };
}
const stored = async (...attempts) =>
  (
    await system.query(
      "select id from oncepost.attempts where id = any($1)",
      attempts.map(({ id }) => id),
    )
  ).map(({ id }) => id);

test("a batch whose offsets another processor has moved leaves nothing behind", async () => {
  await openPartitions(db, "topic", [0, 1]);
  await atOnce((tx) => advanceOffsets(tx, "topic", [{ partition: 1, from: 0, to: 5 }]));
  const advances = [0, 1].map((partition) => ({ partition, from: 0, to: 9 }));
  const batch = atOnce((tx) => Promise.all([advanceOffsets(tx, "topic", advances), record(tx, admission("zombie"))]));
  await expect(batch).rejects.toThrow("Another processor has moved the offsets");
  expect(Object.fromEntries(await readOffsets(db, "topic"))).toEqual({ 0: 0, 1: 5 });
  expect(await operations("zombie")).toEqual([]);
});

test("each ruling gets its own outcome, and only new work writes to the outbox", async () => {
  const skip = { ...admission("d"), verdict: { kind: "skip", reason: "" } };
  const rulings = [admission("a"), admission("a"), skip, admission("b", undefined, "shadow"), admission("c")];
  expect(await atOnce((tx) => record(tx, ...rulings))).toMatchObject({
    outcomes: ["admitted", "duplicate", "skipped", "admitted", "admitted"],
    outbox: { lanes: [{ tenant: "t", rule: "r", step: "only" }] },
  });
  expect(await operations("b")).toEqual([]);
  expect(await atOnce((tx) => record(tx, admission("c")))).toEqual({ outcomes: ["duplicate"], outbox: undefined });
});

test("a step that is added after its parent was accepted is queued, and a duplicate leaves its time alone", async () => {
  const both = () => admission("chain", [step("1"), step("2", "1")]);
  await atOnce((tx) => record(tx, admission("chain", [step("1")])));
  await system.query("update oncepost.operations set state = 'accepted', accepted_at = now() where key = 'chain'");
  await atOnce((tx) => record(tx, both()));
  expect(
    await system.query("update oncepost.queue set due_at = '2100-01-01' where step = '2' returning 1"),
  ).toHaveLength(1);
  await atOnce((tx) => record(tx, both()));
  expect(await system.query("select from oncepost.queue where step = '2' and due_at = '2100-01-01'")).toHaveLength(1);
});

test("of attempts that are claimed together, only one with an operation that has moved on is dropped", async () => {
  const attempts = [await attemptAt("x1"), await attemptAt("y1", "y2"), await attemptAt("z1")];
  await system.query("update oncepost.operations set state = 'canceled', reason = '' where key = 'y2'");
  expect(await claim(db, attempts, async () => {})).toEqual([true, false, true]);
  expect((await stored(...attempts)).sort()).toEqual([attempts[0].id, attempts[2].id].sort());
  expect(await operations("y1")).toMatchObject([{ state: "pending", renders: 0 }]);
});

test("nothing is claimed on a database that is unchecked, has changed since its check, or is halted", async () => {
  const attempt = await attemptAt("restored");
  const { incarnation } = await readHalt(db);
  const refused = (guard) => expect(claim(db, [attempt], guard)).rejects.toThrow("may have been restored");
  await refused(new RestoreWatch(db).guard);
  await refused((tx) => refuseIfRestored(tx, `${incarnation}0`));
  await system.query("insert into oncepost.incidents (kind, detail) values ('restored', '')");
  await refused((tx) => refuseIfRestored(tx, incarnation));
  expect(await stored(attempt)).toEqual([]);

  await system.query("update oncepost.incidents set resolved_at = now()");
  expect(await claim(db, [attempt], (tx) => refuseIfRestored(tx, incarnation))).toEqual([true]);
});

test("a parked line that changes while it is being leased is given out only with its lease", async () => {
  await system.query(`
    insert into oncepost.events (id, occurred_at, received_at, late, is_feedback, tenant, source, provider_id, type, resource, delivery_id, origin, payload)
    select md5(n::text)::uuid, now(), now(), false, false, 't', 's', n, 'x', n, n, 'webhook', '{}' from generate_series(1, 400) n;
    insert into oncepost.parked_resources select 't', resource, now() from oncepost.events;
    insert into oncepost.parked (event_id, tenant, resource, mode, reason) select id, 't', resource, 'live', '' from oncepost.events`);
  const touching = `do $$ begin
    for n in 1..200 loop
      set local synchronous_commit = off;
      update oncepost.parked_resources set retry_at = retry_at where resource = '400' and tenant = 't';
      commit;
    end loop; end $$`;
  for (let round = 0; round < 20; round++) {
    await system.query("update oncepost.parked_resources set retry_at = '2020-01-01'::date + resource::int");
    const [, given] = await Promise.all([system.query(touching), leaseParked(db, ["t"])]);
    const leased = await system.query("select resource from oncepost.parked_resources where retry_at > '2022-01-01'");
    expect(given.map(({ event }) => event.resource).sort()).toEqual(leased.map(({ resource }) => resource).sort());
  }
});
