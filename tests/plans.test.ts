import { randomUUID } from "node:crypto";
import { claim, finish } from "@oncepost/runtime/store/attempts";
import { Database } from "@oncepost/runtime/store/database";
import { amendUnsent } from "@oncepost/runtime/store/operations";
import { leaseParked, lockLines, parkedTenants, unpark } from "@oncepost/runtime/store/parked";
import { dueLanes, reserve } from "@oncepost/runtime/store/queue";
import { System } from "./support/system.js";
import { until } from "./support/until.js";

const BACKLOG = 20_000;
const TABLES = ["queue", "parked", "parked_resources"];

test("a backlog that comes while the statistics say that there is none is read a batch at a time", async () => {
  const system = await System.create("tests/configs/pipeline.config.ts");
  await system.cli(["migrate"]);
  await system.query(`
    ${TABLES.map((table) => `alter table oncepost.${table} set (autovacuum_enabled = off);`).join("")}
    insert into oncepost.events (id, occurred_at, received_at, late, is_feedback, tenant, source, provider_id, type, resource, delivery_id, origin, payload)
    select md5(n::text)::uuid, now(), now(), false, false, 't', 's', n, 'x', n, n, 'webhook', '{}' from generate_series(1, ${BACKLOG}) n;
    insert into oncepost.operations (id, event_id, due_at, tenant, rule, key, step, recipient, kind, state)
    select id, id, now(), 't', 'r', resource, 's', '', 'email', 'pending' from oncepost.events;
    insert into oncepost.queue (operation_id, due_at, tenant, rule, step) select id, now(), 't', 'r', 's' from oncepost.events;
    insert into oncepost.parked_resources select 't', resource, now() from oncepost.events;
    insert into oncepost.parked (event_id, tenant, resource, mode, reason) select id, 't', resource, 'live', '' from oncepost.events;
    analyze oncepost.events, oncepost.operations;
    -- As a vacuum leaves a table that has drained.
    update pg_class set reltuples = 0, relpages = 10 where relnamespace = 'oncepost'::regnamespace and relname ~ '^(queue|parked)'`);

  const db = new Database(system.env.DATABASE_URL);
  const routine = (work) => db.transaction(work, { routine: true });
  const [lane] = await routine(dueLanes);
  const [reserved] = await reserve(db, [{ ...lane, most: 200, payloads: false }]);
  const [sent, held] = [reserved.slice(0, 100), reserved.slice(100)];
  const id = randomUUID();
  const request = {
    id,
    requestId: id,
    tenant: "t",
    provider: "",
    account: "",
    idempotencyKey: "",
    format: "",
    body: "",
  };
  expect(await claim(db, [{ ...request, leaseMs: 1, checks: 0, operations: sent }], async () => {})).toEqual([true]);
  await routine((tx) => finish(tx, [{ attemptId: id, outcome: "accepted", accepted: sent, setbacks: [] }]));
  await routine((tx) =>
    amendUnsent(
      tx,
      held.map((seen, index) => ({
        id: seen.id,
        seen,
        inMs: 3_600_000,
        reason: "held",
        state: index % 2 ? "skipped" : undefined,
      })),
    ),
  );
  const line = await leaseParked(
    db,
    (await parkedTenants(db)).map(({ tenant }) => tenant),
  );
  await routine(async (tx) => {
    expect(await lockLines(tx, line)).toEqual(new Set());
    await unpark(
      tx,
      line.map(({ event }) => event),
    );
  });
  await db.close();

  // A connection reports its counts when it ends.
  const read = await until(async () => {
    const rows = await system.query(
      `select relname, n_tup_del::int as deleted, (seq_tup_read + idx_tup_fetch)::int as read from pg_stat_user_tables
       where relname = any($1) and n_tup_del > 0 order by relname`,
      TABLES,
    );
    return (
      rows.length === TABLES.length &&
      (
        await system.query(
          "select from pg_stat_activity where datname = current_database() and application_name = 'oncepost'",
        )
      ).length === 0 &&
      rows
    );
  });
  const postponed = await system.query("select from oncepost.queue where due_at > now() + '59 min'");
  await system.stop();
  expect(read.filter((table) => table.read > BACKLOG / 4)).toEqual([]);
  expect([line.length, postponed.length]).toEqual([500, 50]);
});
