import { randomUUID } from "node:crypto";
import { routes } from "@oncepost/console/api/routes";
import { ROOT_TOKEN, startOperators } from "./support/operators.js";
import { payment } from "./support/pipeline.js";
import { eventually, until } from "./support/until.js";

const ROUTES = Object.entries(routes);
/** In all that belongs to the tenant south, or to none. */
const THEIRS = "theirs";
let o, api, north, viewer, samples, theirIds;

beforeAll(async () => {
  o = await startOperators();
  api = o.api;
  const tenant = "south";
  o.refuse("theirs-failed");
  o.smtp.faults.add("accept-then-hang-up");
  const event = await o.happen("payment_intent.succeeded", "theirs-sent", { tenant });
  await Promise.all([
    o.happen("hasty", "theirs-failed", { tenant }),
    o.happen("by_smtp", "theirs-unknown", { tenant }),
    o.happen("later", "theirs-pending", { tenant }),
    o.happen("fragile", "theirs-dead", { tenant, order: { broken: true } }),
    o.happen("payment_intent.succeeded", "theirs-parked", { tenant, order: { state: "pending" } }),
    o.post(payment("theirs-forged"), { tenant, secret: "wrong" }),
    o.post(payment("theirs-lost"), { tenant: "theirs" }),
  ]);
  for (const state of ["failed", "unknown", "pending"]) await o.reaches(`theirs-${state}`, state);
  await o.reaches("theirs-sent", "accepted");
  await o.deadLetter("theirs-dead");
  await until(async () => (await api.rejections()).items.length === 2);
  await o.system.query(`insert into oncepost.dead_letters (id, tenant, source, cause, body)
    values (gen_random_uuid(), '', '', 'theirs', 'theirs')`);
  await o.system.query(`insert into oncepost.suppressions (tenant, address_hash, category, address, cause, caused_at)
    select tenant, address_hash, '', address, 'theirs', now() from oncepost.operations where key = 'theirs-sent'`);
  for (const scope of [{ tenant }, {}]) {
    await api.pause({ ...scope, kind: "rule", name: "pausable", reason: THEIRS });
    await o.finished(await api.replay({ ...scope, q: "theirs-sent", reason: THEIRS }));
  }
  [north, viewer] = [await o.tokenFor("north-ops", "operator", "north"), await o.tokenFor("looker", "viewer")];

  const tables = ["operations", "events", "dead_letters", "attempts", "jobs"];
  theirIds = (await o.system.query(tables.map((table) => `select id from oncepost.${table}`).join(" union "))).map(
    ({ id }) => id,
  );
  const [{ provider_id }] = await o.operations("theirs-sent");
  const addresses = ["theirs-sent@example.com", "theirs-pending@example.com"];
  // Values by input's name. A route with a required input that is not here, and is no choice, fails until it is added.
  samples = {
    id: theirIds,
    ids: [theirIds],
    q: [
      ...addresses,
      "theirs-sent",
      "theirs-parked",
      "theirs-dead",
      "pi_theirs-sent",
      event.id,
      provider_id,
      ...theirIds,
    ],
    address: addresses,
    addresses: [addresses],
    reason: ["looking around"],
    name: ["pausable"],
    rule: ["later"],
    source: ["stripe"],
    since: [new Date(0).toISOString()],
    keys: [[["theirs-pending"]]],
    text: [`email\n${addresses.join("\n")}`],
    csv: [`email\n${addresses.join("\n")}`],
    sent: [true],
    deadLetters: [true],
  };
}, 90_000);
afterAll(() => o.stop());

/** Valid inputs for a route: its required fields, and then each field in turn with each value that is known for it. */
function inputsOf([name, { input }]) {
  const valuesOf = (field) =>
    (input.shape[field].enum && Object.values(input.shape[field].enum)) ?? samples[field] ?? [];
  const fields = Object.keys(input.shape);
  const required = fields.filter((field) => !input.shape[field].safeParse(undefined).success);
  const least = Object.fromEntries(required.map((field) => [field, valuesOf(field)[0]]));
  expect([name, input.safeParse(least).error?.message]).toEqual([name, undefined]);
  const varied = fields.flatMap((field) => valuesOf(field).map((value) => ({ ...least, [field]: value })));
  return [...new Map([least, ...varied].map((one) => [JSON.stringify(one), one])).values()];
}

const statusOf = (calling) => calling.then(() => 200).catch((error) => error.status ?? Promise.reject(error));

/** All that is stored for anyone but north, less what moves by itself. */
async function theirRows() {
  const moving = ["parked", "parked_resources", "figures", "attempts", "rejections", "tokens"];
  const tables = await o.system.query(
    `select table_name as name from information_schema.columns where table_schema = 'oncepost' and column_name = 'tenant'
     and table_name <> all($1)`,
    moving,
  );
  const selects = tables.map(
    ({ name }) => `select to_jsonb(t) - 'reason' as row from oncepost.${name} t where tenant is distinct from 'north'`,
  );
  const more = ["select to_jsonb(event_id) from oncepost.parked", "select to_jsonb(body) from oncepost.attempts"];
  return o.system.query(`${[...selects, ...more].join(" union all ")} order by 1`);
}

test("no route is open, with no token, a wrong one or a revoked one", async () => {
  const revoked = await o.tokenFor("leaver", "operator");
  await revoked.session();
  await api.revokeToken({ name: "leaver" });
  for (const client of [o.client(""), o.client(`${ROOT_TOKEN}x`), revoked])
    for (const route of ROUTES)
      expect([route[0], await statusOf(client[route[0]](inputsOf(route)[0]))]).toEqual([route[0], 401]);

  const get = (path) => fetch(`${o.system.url("console")}${path}`);
  expect((await get("/api/anything")).status).toBe(401);
  const { paths } = await (await get("/openapi.json")).json();
  const described = Object.values(paths).flatMap((path) => Object.values(path).map(({ operationId }) => operationId));
  expect(described.sort()).toEqual(Object.keys(routes).sort());
});

test("a viewer changes nothing, and sees no content or address", async () => {
  const seen = [];
  for (const route of ROUTES) {
    const [name, { method }] = route;
    for (const input of inputsOf(route).slice(0, 8)) {
      if (method === "POST") expect([name, await statusOf(viewer[name](input))]).toEqual([name, 403]);
      else seen.push(await viewer[name](input).catch((error) => error.status ?? Promise.reject(error)));
    }
  }
  const text = JSON.stringify(seen);
  expect(text).toContain("order theirs-dead of t***@example.com has no total");
  expect(text).not.toMatch(/[^*]@example\.com|"answer":"|Hello /);
  expect(JSON.stringify(await api.timeline({ q: "theirs-sent" }))).toMatch(/"answer":"/);
});

test("a tenant's token reaches nothing of another tenant, or of none, through any route", async () => {
  const before = await theirRows();
  const jobs = [];
  // Reads go first, while north has stored nothing that repeats what it asked for.
  const reads = ([name, { method }]) => method === "GET" || /^(show|export)/.test(name);
  for (const route of [...ROUTES.filter(reads), ...ROUTES.filter((one) => !reads(one))]) {
    const [name, { output }] = route;
    const inputs = inputsOf(route);
    for (const tenant of ["south", ""])
      expect([400, 403]).toContain(await statusOf(north[name]({ ...inputs[0], tenant })));
    const startsJobs = output === routes.job.output && !("id" in inputs[0]);
    const tries = (startsJobs ? inputs.slice(0, 14) : inputs).map(async (input) => {
      const answer = await north[name](input).catch((error) =>
        error.status < 500 ? { error: error.message } : Promise.reject(error),
      );
      if (answer.tally) jobs.push(answer);
      const isEcho = (key, value) => key === "params" || (!reads(route) && value === input.address);
      // A pause for every tenant is north's too, but its reason is not.
      const shown = (value) => (value?.pausedAt && value.tenant === "" ? { ...value, tenant: "north" } : value);
      const text = JSON.stringify(answer, (key, value) => (isEcho(key, value) ? undefined : shown(value)));
      const leaked = [THEIRS, '"south"', '"tenant":""', '"tenant":null', ...theirIds].filter((one) =>
        text.includes(one),
      );
      expect([name, input, leaked]).toEqual([name, input, []]);
    });
    await Promise.all(tries);
  }
  for (const started of jobs) {
    const job = await o.finished(started);
    if (!["replay", "change"].includes(job.kind)) continue;
    expect([job.params, job.state, job.tally]).toEqual([job.params, "done", []]);
  }
  expect(await theirRows()).toEqual(before);
  expect((await north.overview()).totals.events).toBe(0);
  expect(await north.backlog()).toMatchObject({
    counts: { parked: 0, deadLetters: 0, pending: 0, failed: 0, unknown: 0 },
  });
  await eventually(async () => expect((await api.overview()).totals.events).toBe(6));
});

test("a tenant sees a pause for every tenant, and its token neither reads the reason nor ends it", async () => {
  const rule = { kind: "rule", name: "pausable" };
  const shared = ({ items }) => items.filter(({ tenant }) => tenant !== "north");
  expect(shared(await api.pauses({ tenant: "north" }))).toMatchObject([{ ...rule, tenant: "", reason: THEIRS }]);
  expect((await api.backlog({ tenant: "south" })).counts.paused).toBe(2);
  for (const answer of [await north.pauses(), await north.pause({ ...rule, reason: "ours" }), await north.resume(rule)])
    expect(shared(answer)).toMatchObject([{ ...rule, tenant: "", reason: null }]);
  expect(await statusOf(north.resume(rule))).toBe(404);
  expect(await o.count("oncepost.pauses where tenant = ''")).toBe(1);
});

test("a search for something rare gives short pages, whose cursors name no row of another tenant", async () => {
  await o.system.query(`
    insert into oncepost.operations (id, tenant, rule, key, step, recipient, kind, state, due_at, accepted_at)
    select gen_random_uuid(), case when n % 10000 = 0 then 'north' else 'south' end, 'trial', n, '', '', 'email', 'accepted', now(), now()
    from generate_series(1, 30000) as n`);
  const first = await north.operations({ rule: "trial" });
  expect(await o.count("oncepost.operations where id = $1 and tenant <> 'north'", first.next.split("_")[1])).toBe(0);
  const second = await north.operations({ rule: "trial", after: first.next });
  expect([...first.items, ...second.items].map(({ key }) => key).sort()).toEqual(["10000", "20000", "30000"]);
  expect(second.next).toBeNull();
});

test("bad input is refused with its cause", async () => {
  await expect(api.operations({ state: "sent" })).rejects.toThrow(/^state: .*"accepted"/);
  await expect(api.changeMany({ change: "cancel", rulle: "later" })).rejects.toThrow(/rulle/);
  await expect(api.replay({ rule: "reciept" })).rejects.toThrow(/There are: .*receipt/);
  await expect(api.erase({ address: "example.com" })).rejects.toThrow(/Not an email address/);
  await expect(api.retry({ id: randomUUID() })).rejects.toMatchObject({ status: 404 });
  await expect(api.createToken({ name: "leaver", role: "viewer" })).rejects.toMatchObject({ status: 409 });
  for (const q of ["\0", "'; drop table x --", "%", "\\"]) expect((await api.timeline({ q })).entries).toEqual([]);
  const headers = { authorization: `Bearer ${ROOT_TOKEN}` };
  const broken = await fetch(`${o.system.url("console")}/api/replays`, { method: "POST", headers, body: "{" });
  expect([broken.status, await broken.json()]).toEqual([400, { error: expect.stringMatching(/JSON/) }]);
  expect(
    await o.system.cli(["status"], { ONCEPOST_URL: o.system.url("console"), ONCEPOST_TOKEN: "wrong" }),
  ).toMatchObject({
    code: 1,
    stderr: "oncepost: The token is not known, or was revoked.\n",
  });
});
