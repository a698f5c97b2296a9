import { createPipeline, stripeEvent } from "./support/pipeline.js";
import { eventually, until } from "./support/until.js";

const SERVICES = ["ingress", "processor", "dispatcher"];
let p;

beforeAll(async () => {
  p = await createPipeline({ ONCEPOST_PARTITIONS: "2" });
  // On an empty database, so that they also race for the migrations' lock.
  await p.system.start(...SERVICES);
});
afterAll(() => p.stop());

test("kill -9 of each service in mid-flow loses nothing and doubles nothing", async () => {
  const traffic = p.traffic("killed");
  await traffic.flows();
  // The dispatcher dies knowing nothing of a request that the provider has accepted.
  p.resend.faults.add("accept-then-stall");
  await until(() => p.resend.faults.stalled);
  for (const service of SERVICES.toReversed()) {
    await p.system.running(service).signal("SIGKILL");
    p.system.spawn(service);
    await traffic.flows();
  }
  await traffic.end();
  expect(await p.count("oncepost.attempts where reason like '%lease ran out'")).toBeGreaterThan(0);
});

test("in a rolling deploy, old and new rules overlap and instances come and go under load", async () => {
  const old = SERVICES.map((service) => p.system.running(service));
  const traffic = p.traffic("rolling", "welcome");
  await traffic.flows();
  const renamed = { WELCOME_NAME: "greeting", WELCOME_FORMERLY: "welcome", WELCOME_TIPS: "1" };
  await Promise.all(SERVICES.map((service) => p.system.spawn(service, renamed).ready()));
  await until(() => p.resend.mailTo("tips@example.com").length);
  await traffic.flows();
  expect(await Promise.all(old.map((one) => one.signal("SIGTERM")))).toEqual([0, 0, 0]);
  await traffic.flows();
  await traffic.end();

  const tips = await p.count("oncepost.operations where step = 'tips'");
  await eventually(() => expect(p.resend.mailTo("tips@example.com")).toHaveLength(tips));
  expect(await p.count("oncepost.operations where state <> 'accepted' and step = 'email'")).toBe(0);
});

test("a silent rename is refused, while a declared retirement and a plain rollback start", async () => {
  const silent = p.system.spawn("dispatcher", { WELCOME_NAME: "hello" });
  expect(await silent.exited).toBe(1);
  expect(silent.lines.join("\n")).toMatch(/The rule "welcome" has operations.*"hello" is new.*formerly: "welcome"/);
  for (const env of [{ WELCOME_NAME: "hello", RETIRED: "welcome" }, {}]) {
    const started = await p.system.spawn("dispatcher", env).ready();
    expect(await started.signal("SIGTERM")).toBe(0);
  }
});

test("partitions are added under a backlog, and each resource keeps its order", async () => {
  expect(await p.system.cli(["partitions", "events", "3"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("a multiple"),
  });
  await p.system.running("processor").signal("SIGTERM");
  const orders = Array.from({ length: 24 }, (_, index) => `split-${index}`);
  // More than one fetch holds, so that the added partitions' records come in before the old ones' last.
  const padding = "x".repeat(200_000);
  const round = async (step) => {
    for (const order of orders) await p.deliver(stripeEvent(`step.${step}`, order, step < 3 ? { padding } : {}));
  };
  await round(1);
  await round(2);
  expect(await p.system.cli(["partitions", "events", "6"])).toMatchObject({ code: 0 });
  await round(3);
  await p.system.start("processor");

  let step = 3;
  await until(async () => {
    await round(++step);
    return (await p.count("oncepost.offsets where topic like '%.events' and next_offset > 0")) === 6;
  });
  const types = Array.from({ length: step }, (_, index) => `step.${index + 1}`);
  await eventually(async () => {
    const rows = await p.system.query(`
      select array_agg(type order by d.id) as types from oncepost.decisions d join oncepost.events e on e.id = d.event_id
      where resource like 'pi_split-%' group by resource`);
    expect(rows).toEqual(orders.map(() => ({ types })));
  }, 20_000);
});

test("a database that a newer release has migrated is refused", async () => {
  await p.system.query("insert into oncepost.migrations (name) values ('999_future')");
  for (const service of ["processor", "dispatcher", "console", "migrate"]) {
    expect(await p.system.cli([service])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("migration 999_future"),
    });
  }
});
