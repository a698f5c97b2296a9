// Work that must grow no faster than the job. Each case counts work, and none times it.
import { createTenants } from "./support/dispatch.js";
import { createPipeline, stripeEvent } from "./support/pipeline.js";
import { eventually, until } from "./support/until.js";

const people = (count, prefix = "") =>
  Array.from({ length: count }, (_, id) => ({ id, address: `${prefix}${id}@example.com` }));

test("events with more recipients than one transaction takes are admitted in turns, and replayed in turns", async () => {
  const p = await createPipeline();
  try {
    await p.system.start("ingress");
    for (const id of ["a", "b", "c"]) {
      await p.deliver(stripeEvent("party", p.shop.put({ id, guests: people(10_000, id) }).id, { id: "one resource" }));
    }
    await p.system.start("processor", "console");
    await eventually(async () => expect(await p.count("oncepost.operations")).toBe(30_000));
    const [{ most }] = await p.system.query(
      "select max(count)::int as most from (select count(*) from oncepost.operations group by created_at) as each",
    );
    expect(most).toBeLessThanOrEqual(20_000);
    const decided = await p.system.query("select key, outcome from oncepost.decisions order by id");
    expect(decided).toEqual(["a", "b", "c"].map((key) => ({ key, outcome: "admitted" })));

    const { stdout } = await p.operate("replay", "--rule", "party", "--yes", "--json");
    expect(JSON.parse(stdout).tally).toMatchObject([{ outcome: "already queued", count: 30_000 }]);
  } finally {
    await p.stop();
  }
});

describe("a dispatcher that starts on a backlog", () => {
  let system, tenants, stop;

  beforeAll(async () => {
    ({ system, tenants, stop } = await createTenants({ club: {}, slow: { mailer: { perSecond: 5 } } }));
    await system.start("ingress", "processor");
    const { club, slow } = tenants;
    await club.post("counted", club.shop.put({ id: "all", team: people(1000) }).id);
    await Promise.all(people(200).map(({ id }) => slow.post("invoice", slow.shop.put({ id: `i${id}` }).id)));
    await Promise.all([club.settles({ pending: 1000 }), slow.settles({ pending: 200 })]);
    slow.shop.requests.length = 0;
    await system.start("dispatcher");
  });
  afterAll(() => stop());

  test("lists an event's recipients once a round, and not once for each of them", async () => {
    await tenants.club.settles({ accepted: 1000 });
    expect(new Set(tenants.club.fake.inbox.map(({ recipient }) => recipient)).size).toBe(1000);
    const listings = system.running("dispatcher").lines.filter((line) => line === "listed");
    expect(listings.length).toBeGreaterThan(0);
    expect(listings.length).toBeLessThan(20);
  });

  test("prepares little more than it can send of mail that cannot share a request", async () => {
    const { fake, shop } = tenants.slow;
    await until(() => fake.inbox.length >= 5);
    expect(shop.requests.flatMap(({ ids }) => ids).length).toBeLessThan(30 + 2 * fake.inbox.length);
  });
});
