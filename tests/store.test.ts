import { randomUUID } from "node:crypto";
import { Database } from "@oncepost/runtime/store/database";
import { insertDeadLetters, resolveDeadLetters } from "@oncepost/runtime/store/dead-letters";
import { insertEvents } from "@oncepost/runtime/store/events";
import { sql } from "@oncepost/runtime/store/sql";
import { bool, bytes, int, nth, text, time, unnest, uuid } from "@oncepost/runtime/store/unnest";
import fc from "fast-check";
import { createStore } from "./support/store.js";

let system, db, stop;

beforeAll(async () => {
  ({ system, db, stop } = await createStore());
});
afterAll(() => stop());

test("every kind of column reaches Postgres as it was, in order", async () => {
  const character = fc.constantFrom("a", "~", "\x7f", "\x80", "é", "€", "😀", "\0", "\ud800", "'", "\\");
  const row = fc.record({
    text: fc.option(fc.oneof(fc.string({ size: "medium" }), fc.string({ unit: character, size: "medium" }))),
    uuid: fc.option(fc.uuid()),
    bytes: fc.option(fc.uint8Array().map((array) => Buffer.from(array))),
    bool: fc.option(fc.boolean()),
    int: fc.option(fc.maxSafeInteger()),
    time: fc.option(fc.date({ min: new Date(0), max: new Date("9999-12-31"), noInvalidDate: true })),
  });
  const property = fc.asyncProperty(fc.array(row), async (rows) => {
    const given = unnest(rows, {
      text: text((one) => one.text),
      uuid: uuid((one) => one.uuid?.toUpperCase()),
      bytes: bytes((one) => one.bytes),
      bool: bool((one) => one.bool),
      int: int((one) => one.int),
      time: time((one) => one.time?.getTime()),
      nth,
    });
    expect(await db.query(sql`select * from ${given}`)).toEqual(
      rows.map((one, index) => ({
        ...one,
        text: one.text?.replace(/[\0\p{Surrogate}]/gu, "\uFFFD") ?? null,
        nth: index + 1,
      })),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test.each(["", "an order", randomUUID().slice(1), `${randomUUID()}0`, `g${randomUUID().slice(1)}`, "é".repeat(32)])(
  "text that is no UUID is refused (case %#)",
  (value) => expect(() => unnest([value], { id: uuid((id) => id) })).toThrow(/UUID/),
);

test("a connection's settings follow each use, whatever came before and however that ended", async () => {
  const read = async (from) =>
    (
      await from.query(sql`
        select pg_backend_pid() as pid, concat_ws(' ', current_setting('statement_timeout'), current_setting('enable_seqscan'),
          current_setting('plan_cache_mode'), current_setting('synchronous_commit')) as settings`)
    )[0];
  const within = (options) => () => db.transaction(read, options);
  const uses = new Map([
    [() => read(db), "0 on auto on"],
    [within({}), "30s on auto on"],
    [within({ unhurried: true }), "0 on auto on"],
    [within({ byKey: true }), "30s off auto on"],
    [within({ routine: true }), "30s off force_generic_plan on"],
    [within({ routine: true, onlyReads: true }), "30s off force_generic_plan on"],
    [within({ routine: true, durable: false, atOnce: true }), "30s off force_generic_plan off"],
  ]);
  const fail = () => expect(db.transaction((tx) => tx.query(sql`select 1 / 0`), { byKey: true })).rejects.toThrow();
  const pids = new Set();
  for (const before of [...uses.keys(), fail]) {
    for (const [use, settings] of uses) {
      await before();
      const found = await use();
      expect(found.settings).toBe(settings);
      pids.add(found.pid);
    }
  }
  expect(pids.size).toBe(1);
});

test("an event that another processor has stored since the survey voids the batch", async () => {
  const event = (id, fingerprint) => ({
    ...{ id, fingerprint, occurredAt: 0, receivedAt: 0, late: false, feedback: null, origin: "webhook" },
    ...{ tenant: "t", source: "s", providerId: id, type: "x", resource: "r", deliveryId: "d" },
  });
  const [id, fingerprint] = [randomUUID(), randomUUID()];
  await insertEvents(db, [event(id, fingerprint)]);
  for (const again of [event(id, null), event(randomUUID(), fingerprint)]) {
    await expect(insertEvents(db, [event(randomUUID(), null), again])).rejects.toThrow("Another processor");
  }
  expect(await system.query("select id from oncepost.events")).toEqual([{ id }]);
});

test("a dead letter keeps its time while it is open, and is new when it opens again", async () => {
  const letter = { id: randomUUID(), tenant: "t", source: "s", cause: "a bug", eventId: randomUUID(), rule: "r" };
  const fresh = () =>
    system.query("select from oncepost.dead_letters where created_at > '2020-01-01' and resolved_at is null");
  await insertDeadLetters(db, [letter]);
  await system.query("update oncepost.dead_letters set created_at = '2020-01-01'");
  await insertDeadLetters(db, [letter]);
  expect(await fresh()).toHaveLength(0);
  await resolveDeadLetters(db, [letter]);
  await insertDeadLetters(db, [letter]);
  expect(await fresh()).toHaveLength(1);
});

test("a failed transaction names its first fault, not those of the statements behind it", async () => {
  async function slowToTell(tx) {
    await tx.query(sql`select 1 / 0`).catch(async (error) => {
      await tx.query(sql`select`).catch(() => undefined);
      throw error;
    });
  }
  const failing = db.transaction((tx) => Promise.all([slowToTell(tx), tx.query(sql`select`)]));
  await expect(failing).rejects.toThrow("division by zero");
});

test("the client waits for a migration's statement however long it takes", async () => {
  const impatient = new Database(system.env.DATABASE_URL);
  impatient.pool.options.query_timeout = 500;
  const slow = (options) => impatient.transaction((tx) => tx.query(sql`select pg_sleep(1)`), options);
  await expect(slow({})).rejects.toThrow(/timeout/);
  expect(await slow({ unhurried: true })).toHaveLength(1);
  await impatient.close();
});
