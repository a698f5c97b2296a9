import { readEnvelopes, toMessage } from "@oncepost/runtime/envelopes";
import { Sender } from "@oncepost/runtime/kafka/sender";
import { Database } from "@oncepost/runtime/store/database";
import { sql } from "@oncepost/runtime/store/sql";
import { readBacklog } from "@oncepost/runtime/store/work";
import { sources } from "oncepost";
import { startOperators } from "./support/operators.js";
import { payment, stripeEvent } from "./support/pipeline.js";
import { eventually, until } from "./support/until.js";

const PAID = "payment_intent.succeeded";
let o, api, db;

beforeAll(async () => {
  o = await startOperators("ingress", "processor", "dispatcher", "console");
  api = o.api;
  db = new Database(o.system.env.DATABASE_URL);
});
afterAll(() => db.close().finally(() => o.stop()));

const operation = async (order) => (await o.operations(order))[0];
const payloadOf = async ({ id }) =>
  (await o.system.query("select payload from oncepost.events where provider_id = $1", id))[0].payload;

/** The tables that hold the text anywhere, found from the catalogue so that a new table is searched too. */
async function tablesHolding(text: string) {
  const columns = await o.system.query(
    "select table_name, column_name, data_type from information_schema.columns where table_schema = 'oncepost'",
  );
  const selects = columns.map(({ table_name: table, column_name: column, data_type: type }) => {
    const value = type === "bytea" ? `encode("${column}", 'escape')` : `"${column}"::text`;
    return `select '${table}' as name from oncepost.${table} where ${value} ~* $1`;
  });
  return (await o.system.query(`${selects.join(" union ")} order by 1`, text)).map(({ name }) => name);
}

/** Has the orders' mail go out in one request. */
async function batch(orders: Record<string, object>, rule = "batched") {
  await o.system.query(
    "insert into oncepost.pauses (kind, tenant, name, automatic, reason) values ('rule', '', $1, false, 'to batch')",
    rule,
  );
  await new Promise((resolve) => setTimeout(resolve, 2000));
  for (const [id, order] of Object.entries(orders)) await o.decided(await o.happen(rule, id, { order }));
  await api.resume({ kind: "rule", name: rule });
}

describe("erasure", () => {
  test.concurrent("leaves no trace of the address, and harms nobody else", async () => {
    const email = "gone@erased.example";
    const order = { email };
    const object = { receipt_email: "Gone@Erased.example", url: "https://shop.example/?to=gone%40erased.example" };
    const sent = await o.happen(PAID, "e-sent", { order, object });
    const keyed = await o.happen("by_address", "e-keyed", { order });
    await o.happen("ticket", "e-ticket", { order });
    await o.happen("later", "e-later", { order });
    await o.happen("fragile", "e-dead", { order: { ...order, broken: true }, object });
    const parked = await o.happen(PAID, "e-parked", { order: { ...order, state: "pending" }, object });
    const neighbour = await o.happen(PAID, "e-near", { object: { receipt_email: `fore${email}` } });
    const needed = await o.happen("reminder", "e-other", { order: { held: true }, object });
    await o.post(`{"broken: ${email}`);
    await batch({ "e-batch": order, "e-mate": {} });
    await Promise.all([
      o.reaches("e-batch", "accepted"),
      o.reaches("e-ticket", "accepted", "accepted"),
      o.deadLetter("e-dead"),
    ]);
    const [mine, mate] = await Promise.all(["e-batch", "e-mate"].map(operation));
    expect(mine.attempt_ids).toEqual(mate.attempt_ids);
    await api.showMessage({ id: mine.id, reason: `${email} asked` });
    await o.tally(api.replay({ q: email }));
    await o.system.query(
      "insert into oncepost.suppressions (tenant, address_hash, category, address, cause, caused_at) values ('north', $1, '', $2, $3, now())",
      mine.address_hash,
      email,
      `550 <${email}> unknown`,
    );
    const trace = "(?<!fore)gone(@|%40)erased";
    expect(await tablesHolding(trace)).toEqual(
      expect.arrayContaining([
        "attempts",
        "audit",
        "dead_letters",
        "decisions",
        "events",
        "jobs",
        "operations",
        "suppressions",
      ]),
    );

    expect(await o.cli("erase", email)).toMatchObject({ code: 2 });
    expect(await o.cli("erase", "GONE@erased.example", "--yes", "-r", `${email} wrote in`)).toMatchObject({ code: 0 });
    expect(await tablesHolding(trace)).toEqual([]);
    expect((await api.search({ q: email })).operations.items).toEqual([]);
    await expect(api.showMessage({ id: mine.id, reason: "x" })).rejects.toMatchObject({ status: 410 });
    await expect(api.retry({ id: (await operation("e-later")).id })).rejects.toThrow(/was erased/);
    expect([await payloadOf(sent), await payloadOf(parked)]).toEqual([null, null]);
    expect(await o.decisions(parked)).toMatchObject([{ outcome: "skipped", reason: "the person was erased" }]);

    expect((await api.showMessage({ id: mate.id, reason: "x" })).mail.to.address).toBe("e-mate@example.com");
    expect(String(await payloadOf(neighbour))).toContain(`fore${email}`);
    expect(JSON.parse(await payloadOf(needed)).data.object.receipt_email).toBe("[erased]");
    o.shop.put({ id: "e-other", held: false });
    await o.hasten("e-other");
    await o.reaches("e-other", "accepted");

    const before = o.resend.mailTo(email).length;
    await o.deliver(keyed);
    expect(await o.decided(await o.happen("by_address", "e-keyed", { order }))).toMatchObject({ outcome: "duplicate" });
    await o.happen(PAID, "e-new", { order });
    await o.reaches("e-new", "skipped");
    expect(o.resend.mailTo(email)).toHaveLength(before);
  });

  test.concurrent("outlasts the retry of an earlier step", async () => {
    const email = "step@erased.example";
    await o.happen("ticket", "e-step", { order: { email, held: true } });
    await o.reaches("e-step", "pending", "pending");
    const call = (await o.operations("e-step")).find(({ kind }) => kind === "http");
    await api.cancel({ id: call.id });
    await o.tally(api.erase({ address: email }));
    await api.retry({ id: call.id });
    expect((await o.operations("e-step")).find(({ kind }) => kind === "email").state).toBe("canceled");
    await api.cancel({ id: call.id });
  });

  test.concurrent("never sends a changed request, and waits for one that is in flight", async () => {
    const email = "doubt@erased.example";
    const ours = ({ recipients }) => recipients.includes(email);
    o.resend.faults.add("accept-then-stall", { when: ours, times: 1 });
    o.resend.faults.add("error", { when: ours });
    await batch({ "d-mine": { email }, "d-mate": {} }, "pausable");
    await until(() => o.resend.mailTo(email).length);
    await api.pause({ kind: "rule", name: "pausable", reason: "to keep it unknown" });
    await o.tally(api.erase({ address: email }));
    const requests = o.resend.requests.filter(({ recipients }) => recipients.includes("d-mate@example.com"));
    expect(requests.every(({ recipients }) => recipients.length === 2)).toBe(true);
    expect(await tablesHolding(email)).toEqual([]);

    const doubts = await Promise.all(["d-mine", "d-mate"].map(operation));
    expect(doubts).toMatchObject([{ state: "unknown", address: null }, { state: "unknown" }]);
    const stored = await o.system.query(
      "select body, check_at from oncepost.attempts where request_id = $1",
      doubts[1].request_id,
    );
    expect(stored).toEqual(requests.map(() => ({ body: null, check_at: null })));
  });
});

test("retention drops old content unless work needs it, and a redelivery still sends nothing", async () => {
  o.refuse("r-failed");
  const [old, failed, waiting, young] = await Promise.all([
    o.happen(PAID, "r-old"),
    o.happen("hasty", "r-failed"),
    o.happen("later", "r-waiting"),
    o.happen("by_smtp", "r-young"),
  ]);
  const states = { "r-old": "accepted", "r-failed": "failed", "r-waiting": "pending", "r-young": "accepted" };
  for (const [id, state] of Object.entries(states)) await o.reaches(id, state);
  const tickets = await Promise.all(["r-ticket", "r-half"].map((id) => o.happen("ticket", id)));
  for (const id of ["r-ticket", "r-half"]) await o.reaches(id, "accepted", "accepted");
  await o.system.query(`
    update oncepost.operations set state = 'skipped', reason = 'suppressed', accepted_at = null where key = 'r-half' and kind = 'email'`);
  const aged = [old, failed, waiting, ...tickets].map(({ id }) => id);
  await o.system.query(
    "update oncepost.events set received_at = now() - interval '31 days' where provider_id = any($1)",
    aged,
  );
  await o.system.query(
    "update oncepost.operations set accepted_at = accepted_at - interval '31 days' where key in ('r-old', 'r-ticket', 'r-half')",
  );
  async function purge() {
    const text =
      "update oncepost.jobs set run_at = now(), state = 'queued', finished_at = null where kind = 'retention' returning id";
    await o.tally((await o.system.query(text))[0]);
    return Promise.all([old, failed, waiting, young].map(async (event) => (await payloadOf(event)) !== null));
  }

  expect(await purge()).toEqual([false, true, true, true]);
  // A call's answer goes too, unless a later step may yet read it.
  expect(
    await o.system.query("select key from oncepost.operations where key like 'r-%' and result is not null"),
  ).toEqual([{ key: "r-half" }]);
  const { id, event_id } = await operation("r-old");
  await expect(api.showMessage({ id, reason: "x" })).rejects.toMatchObject({ status: 410 });
  await expect(api.showPayload({ id: event_id, reason: "x" })).rejects.toMatchObject({ status: 410 });
  await expect(api.sendCopy({ id, reason: "x" })).rejects.toThrow(/payload is gone/);
  await api.showMessage({ id: (await operation("r-young")).id, reason: "x" });
  await api.cancel({ id: (await operation("r-failed")).id });
  expect(await purge()).toEqual([false, false, true, true]);

  await o.deliver(old);
  expect(await o.decided(await o.happen("checkout.session.completed", "r-old"))).toMatchObject({
    outcome: "duplicate",
  });
  expect(await o.tally(api.replay({ q: old.id }))).toEqual({ "left alone": 1 });
  expect(o.mail("r-old")).toHaveLength(1);

  // Kafka held this one through an outage, so it is older than what has been purged already.
  const held = stripeEvent("nobody.listens", "r-held");
  const delivery = { body: Buffer.from(JSON.stringify(held)), receivedAt: Date.now() - 40 * 86_400_000 };
  const arrival = { tenant: "north", source: "stripe", deliveryId: "held", origin: "webhook" };
  const sender = new Sender(`${o.system.env.ONCEPOST_TOPIC_PREFIX}.events`);
  await sender.send(readEnvelopes(sources.stripe(), delivery, arrival).map(toMessage));
  await sender.close();
  await o.decided(held);
  await purge();
  expect(await payloadOf(held)).toBeNull();
});

test("a job reaches all that its term or filter names, however busy another tenant's record of that name is", async () => {
  await o.decided(await o.happen("later", "busy"));
  await o.system.query(`
    with made as (
      insert into oncepost.events (id, occurred_at, received_at, late, is_feedback, tenant, source, provider_id, type, resource, delivery_id, origin)
      select gen_random_uuid(), now(), now(), false, false, 'south', 'stripe', 'evt_busy' || n, 'later', 'many', 'd', 'webhook'
      from generate_series(1, 2100) as n returning id
    ), operations as (
      insert into oncepost.operations (id, event_id, tenant, rule, key, step, recipient, kind, state, due_at)
      select id, id, 'south', 'later', id, 'email', '', 'email', 'pending', now() + interval '1 day' from made
    ), queued as (
      insert into oncepost.queue (operation_id, tenant, rule, step, due_at)
      select id, 'south', 'later', 'email', now() + interval '1 day' from made
    )
    insert into oncepost.decisions (event_id, tenant, rule, outcome, reason, mode, record_id, operation_ids)
    select id, 'south', 'later', 'admitted', 'new', 'live', 'busy', array[id] from made`);
  expect((await api.operations({ tenant: "north", q: "busy" })).items).toHaveLength(1);

  const tenant = "south";
  for (const q of ["busy", "many"]) {
    expect(await o.tally(api.replay({ tenant, q }))).toEqual({ "left alone": 2100 });
    expect(await o.tally(api.changeMany({ tenant, q, change: "cancel" }))).toEqual({ "would cancel": 2100 });
  }
  expect(await o.tally(api.changeMany({ tenant, change: "cancel" }))).toEqual({ "would cancel": 2100 });
  await o.system.query("update oncepost.operations set state = 'failed', reason = 'refused' where tenant = 'south'");
  expect(await o.carryOut(api.changeMany({ tenant, change: "cancel", state: "failed" }))).toEqual([
    { "would cancel": 2100 },
    { canceled: 2100 },
  ]);
});

test("a job that keeps failing at one place ends, though each try gets there again", async () => {
  const address = "stuck@erased.example";
  await api.pause({ kind: "rule", name: "edition", reason: `${address} is stuck` });
  await o.system.query("alter table oncepost.pauses add check (reason <> '[erased] is stuck')");
  const [job] = await o.system.query(
    "insert into oncepost.jobs (kind, secret, created_by, done, failures) values ('erase', $1, 'root', 99, 5) returning id",
    address,
  );
  expect(await o.finished(job)).toMatchObject({ state: "failed", error: expect.stringMatching(/check constraint/) });
});

test("a cancel, its preview and retention do not wait for long jobs", async () => {
  for (const id of ["slow", "urgent"]) await o.decided(await o.happen("later", id));
  const erasures = await db.transaction(async (tx) => {
    await tx.query(sql`set local idle_in_transaction_session_timeout = 0`);
    // Each erasure stops at this lock.
    await tx.query(sql`select from oncepost.operations where key = 'slow' for update`);
    const jobs = await Promise.all([1, 2, 3, 4, 5].map(() => api.erase({ address: "slow@example.com" })));
    const states = async () =>
      (await Promise.all(jobs.map(({ id }) => api.job({ id })))).map(({ state }) => state).sort();
    const full = ["queued", "running", "running", "running", "running"];
    await eventually(async () => expect(await states()).toEqual(full));

    const [retention] = await o.system.query(
      "update oncepost.jobs set run_at = now(), state = 'queued', finished_at = null where kind = 'retention' returning id",
    );
    const cancel = await o.carryOut(api.changeMany({ change: "cancel", q: "urgent" }));
    expect(cancel).toEqual([{ "would cancel": 1 }, { canceled: 1 }]);
    await o.tally(retention);
    expect(await states()).toEqual(full);
    return jobs;
  });
  await Promise.all(erasures.map(o.tally));
});

test("the backlog looks each lane's pauses up by their key", async () => {
  const lanes = 1000;
  const client = await db.pool.connect();
  const query = async (statement, values = []) => (await client.query(statement.spell(values), values)).rows;
  const rowsRead = ({ Plans = [], ...node }) =>
    Plans.reduce(
      (sum, plan) => sum + rowsRead(plan),
      node["Relation Name"] === "pauses"
        ? node["Actual Loops"] * (node["Actual Rows"] + (node["Rows Removed by Filter"] ?? 0))
        : 0,
    );
  try {
    // Never committed, so no dispatcher sees it. A third of the lanes have their rule paused, and a third their mailer.
    await client.query(`
      begin;
      delete from oncepost.queue;
      with made as (
        insert into oncepost.operations (id, tenant, rule, key, step, recipient, kind, state, due_at, mailer)
        select gen_random_uuid(), 't' || n % 10, 'r' || n, 'k', 'email', '', 'email', 'pending', now(), 'm' || n
        from generate_series(1, ${lanes}) as n returning *
      )
      insert into oncepost.queue (operation_id, tenant, rule, step, due_at) select id, tenant, rule, step, due_at from made;
      insert into oncepost.pauses (kind, tenant, name, automatic, reason)
      select case n % 3 when 0 then 'rule' else 'mailer' end, case n % 2 when 0 then '' else 't' || n % 10 end,
        case n % 3 when 1 then 'm' else 'r' end || n, false, 'many'
      from generate_series(1, ${lanes}) as n;
      analyze oncepost.pauses`);
    let plan;
    const backlog = await readBacklog(
      {
        async query(statement) {
          [plan] = (await query(sql`explain (analyze, format json) ${statement}`))[0]["QUERY PLAN"];
          return query(statement);
        },
      },
      null,
    );
    expect(backlog("due").count).toBe(Math.floor((lanes + 1) / 3));
    expect(rowsRead(plan.Plan)).toBeLessThan(5 * lanes);
  } finally {
    await client.query("rollback").finally(() => client.release());
  }
});

test("a job survives its processor, a canceled one stops, and Kafka's lag shows meanwhile", async () => {
  // Events that no rule has seen, as if their rule were new. The replay's second page hangs at the shop.
  for (let n = 1; n <= 600; n++) o.shop.put({ id: `j${n}` });
  await o.system.query(`
    insert into oncepost.events (id, occurred_at, received_at, late, is_feedback, tenant, source, provider_id, type, resource, delivery_id, origin, payload)
    select gen_random_uuid(), now(), now() - interval '1 h' + n * interval '1 ms', false, false, 'north', 'stripe', 'evt_j' || n, 'recent', 'j' || n, 'd', 'webhook',
      convert_to('{"data":{"object":{"metadata":{"order_id":"j' || n || '"}}}}', 'utf8')
    from generate_series(1, 600) as n`);
  const previews = await Promise.all(
    [1, 2].map(async () => o.finished(await api.replay({ rule: "recent", type: "recent" }))),
  );
  expect(previews[0].tally).toMatchObject([{ outcome: "would send", count: 600 }]);
  o.shop.faults.add("hang", { when: ({ ids }) => ids?.includes("j600") });
  const canceled = await api.confirmJob({ id: previews[1].id });
  await until(() => o.shop.faults.stalled);
  expect(await api.cancelJob({ id: canceled.id })).toMatchObject({ state: "canceled", done: 500 });
  o.shop.faults.release();
  const job = await api.confirmJob({ id: previews[0].id });
  await until(() => o.shop.faults.stalled);
  await o.system.running("processor").signal("SIGKILL");
  o.shop.faults.clear();
  expect(await api.job({ id: job.id })).toMatchObject({ state: "running", done: 500, total: 600 });

  const before = Date.now();
  await o.deliver(payment("lagging"));
  const after = Date.now();
  await eventually(async () => {
    const [{ stage, count, oldestAt }] = (await api.backlog()).stages;
    expect([stage, count]).toEqual(["events", 1]);
    expect(Date.now() - after).toBeGreaterThan(1500);
    expect(Date.parse(oldestAt)).toBeGreaterThanOrEqual(before - 1);
    expect(Date.parse(oldestAt)).toBeLessThan(after + 500);
  });

  await o.system.query("update oncepost.jobs set run_at = now() where id = $1", job.id);
  await o.system.start("processor");
  expect(await o.tally(job)).toMatchObject({ queued: 100 });
  expect(await api.job({ id: canceled.id })).toMatchObject({ state: "canceled", done: 500 });
  expect(await o.count("oncepost.decisions where rule = 'recent'")).toBe(500 + 600);
  await until(async () => (await o.count("oncepost.operations where rule = 'recent' and state = 'accepted'")) === 600);
  expect(o.resend.inbox.filter(({ recipient }) => /^j\d/.test(recipient))).toHaveLength(600);
});

test.each(["failed", "retrying"])("a step that waits on a %s one is listed and canceled as pending", async (state) => {
  const key = `after-${state}`;
  await o.happen("ticket", key, { order: { held: true } });
  await o.reaches(key, "pending", "pending");
  await o.system.query(
    "update oncepost.operations set state = $1, reason = 'refused' where key = $2 and kind = 'http'",
    state,
    key,
  );
  const filter = { state: "pending", rule: "ticket" };
  const mail = (await o.operations(key)).find(({ kind }) => kind === "email");
  expect((await api.operations(filter)).items.map(({ id }) => id)).toEqual([mail.id]);
  expect(await o.carryOut(api.changeMany({ change: "cancel", ...filter }))).toEqual([
    { "would cancel": 1 },
    { canceled: 1 },
  ]);
  const states = (await o.operations(key)).map((one) => `${one.kind} ${one.state}`);
  expect(states.sort()).toEqual(["email canceled", `http ${state}`]);
});
