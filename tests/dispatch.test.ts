import { createTenants } from "./support/dispatch.js";
import { until } from "./support/until.js";

let system, tenants, stop;

beforeAll(async () => {
  ({ system, tenants, stop } = await createTenants({
    backlog: { fake: { perSecond: 5 } },
    poison: {},
    lostBatch: {},
    changedBatch: {},
    crowd: { mailer: { batchSize: 1, perSecond: 10 } },
    neighbour: { shares: "crowd", mailer: { batchSize: 1, perSecond: 10 } },
    narrow: { fake: { latencyMs: 30 }, mailer: { batchSize: 1, concurrency: 3 } },
    unannounced: { provider: "postmark", fake: { perSecond: 10 } },
    retried: {},
    paused: {},
    stuck: {},
    interrupted: {},
    searched: { provider: "postmark" },
    blind: { provider: "ses" },
    timed: {},
    listed: {},
    desk: {},
    capped: {},
    crashed: {},
  }));
  await system.start("start");
});
afterAll(() => stop());

const recipients = ({ inbox }) => new Set(inbox.map((mail) => mail.recipient)).size;
const to = (id) => ({ when: (request) => request.recipients.includes(`${id}@example.com`) });
const saying = (words) => expect.stringContaining(words);

describe("limits and batches", () => {
  test.concurrent(
    "under a limit of five requests a second, a lone mail goes alone and a backlog in batches",
    async () => {
      const { fake, order, backlog, settles } = tenants.backlog;
      await order("lone");
      await settles({ accepted: 1 });
      expect(fake.requests).toMatchObject([{ path: "/emails" }]);

      await (
        await backlog(800)
      )();
      await settles({ accepted: 801 });
      expect([fake.inbox.length, recipients(fake)]).toEqual([801, 801]);
      // At five requests a second, 400 mails a second takes 80 mails in each.
      expect(fake.requests.filter(({ status }) => status === 200).length).toBeLessThanOrEqual(11);
    },
  );

  test.concurrent("a refused batch is split until the mail at fault fails alone", async () => {
    const { fake, backlog, settles, operations } = tenants.poison;
    fake.faults.add("refuse", to("poison17"));
    await (
      await backlog(64)
    )();
    await settles({ accepted: 63, failed: 1 });
    expect(await operations("poison17")).toMatchObject([{ state: "failed", reason: saying("422 validation_error") }]);
    expect([fake.inbox.length, recipients(fake)]).toEqual([63, 63]);
    expect(fake.requests.length).toBeLessThanOrEqual(1 + 2 * Math.log2(64));
  });

  test.concurrent("one tenant's backlog does not starve another on the same account", async () => {
    const { crowd, neighbour } = tenants;
    await (
      await crowd.backlog(300)
    )();
    await until(() => crowd.fake.inbox.length > 0);
    await neighbour.order("urgent");
    await neighbour.settles({ accepted: 1 });
    expect(crowd.fake.inbox.findIndex((mail) => mail.recipient === "urgent@example.com")).toBeLessThan(200);
  });

  test.concurrent("no more calls are in flight than the config allows", async () => {
    const { fake, backlog, settles } = tenants.narrow;
    await (
      await backlog(30)
    )();
    await settles({ accepted: 30 });
    expect(fake.counts.mostAtOnce).toBeLessThanOrEqual(3);
  });

  test.concurrent("a limit that shows only as 429s costs no attempts", async () => {
    const { fake, backlog, settles, operations } = tenants.unannounced;
    fake.faults.add("rate-limit", { ...to("unannounced0"), times: 4 });
    await (
      await backlog(25)
    )();
    await settles({ accepted: 25 });
    expect(fake.inbox).toHaveLength(25);
    expect((await operations()).filter(({ failures }) => failures > 0)).toEqual([]);
  });
});

describe("what was surely not accepted", () => {
  test.concurrent("is retried a bounded number of times, and never before Retry-After", async () => {
    const { fake, order, reaches } = tenants.retried;
    fake.faults.add("defer", to("never"));
    await order("never");
    await reaches("never", { state: "failed", reason: saying("attempts used up") });
    expect(fake.requests).toHaveLength(3);

    fake.faults.add("rate-limit");
    await order("later");
    await reaches("later", { state: "accepted", failures: 0 });
    const [limited, accepted] = fake.requests.slice(3);
    expect(accepted.time - limited.time).toBeGreaterThanOrEqual(990);
    expect(fake.inbox).toHaveLength(1);
  });

  test.concurrent("a bad key, then a spent quota, pause the mailer, which resumes by itself", async () => {
    const { fake, order, reaches } = tenants.paused;
    fake.faults.add("bad-key", { times: 2 });
    fake.faults.add("quota", { times: 2 });
    await order("held");
    await reaches("held", { state: "accepted", failures: 0 });
    expect([fake.requests.length, fake.inbox.length]).toEqual([5, 1]);
    expect(await system.query("select name, automatic, reason from oncepost.pauses where tenant = 'paused'")).toEqual([
      { name: "default", automatic: true, reason: saying("daily_quota_exceeded") },
    ]);
  });
});

describe("what may have been accepted", () => {
  test.concurrent("a batch is repeated whole under its key", async () => {
    const { fake, backlog, settles } = tenants.lostBatch;
    fake.faults.add("accept-then-hang-up");
    fake.faults.add("refuse");
    await (
      await backlog(20)
    )();
    await settles({ accepted: 20 });
    expect(fake.requests.map(({ mails }) => mails.length)).toEqual([20, 20, 20]);
    expect(new Set(fake.requests.map((request) => request.idempotencyKey)).size).toBe(1);
    expect(fake.inbox).toHaveLength(20);
  });

  test.concurrent("a batch that is no longer right to send is looked up, not repeated", async () => {
    const { fake, shop, backlog, settles } = tenants.changedBatch;
    fake.faults.hook = () => (shop.put({ id: "changedBatch3", state: "canceled" }), "accept-then-hang-up");
    await (
      await backlog(10)
    )();
    await settles({ accepted: 10 });
    expect(fake.counts).toMatchObject({ requests: 1, delivered: 10 });
  });

  test.concurrent("with no key, a look-up settles what went out, and an empty one settles nothing", async () => {
    const { fake, order, reaches } = tenants.searched;
    fake.faults.add("accept-then-hang-up", to("went"));
    fake.faults.add("hang-up", to("lost"));
    await Promise.all([order("went"), order("lost")]);
    await reaches("went", { state: "accepted", reason: saying("look-up") });
    await reaches("went", { provider_id: fake.inbox[0].id });
    await reaches("lost", { state: "unknown", reason: saying("proves nothing") });
    expect(fake.counts).toMatchObject({ requests: 2, delivered: 1 });
  });

  test.concurrent("with neither, it waits for an operator and says why", async () => {
    const { fake, order, reaches } = tenants.blind;
    fake.faults.add("accept-then-error");
    await order("doubt");
    await reaches("doubt", { state: "unknown", reason: saying("no idempotency key") });
    expect(fake.counts).toMatchObject({ requests: 1, delivered: 1 });
  });

  test.concurrent("a pause that comes while its record loads holds the repeat", async () => {
    const { fake, shop, order, reaches } = tenants.interrupted;
    const found = (from) =>
      until(async () => (await system.query(`select from ${from} and tenant = 'interrupted'`))[0]);
    fake.faults.hook = () => (fake.faults.clear(), shop.faults.add("hang"), "hang-up");
    await order("held");
    await until(() => shop.faults.stalled);
    await system.query(
      "insert into oncepost.pauses (kind, tenant, name, automatic, reason) values ('rule', 'interrupted', 'receipt', false, '')",
    );
    await found("oncepost.pauses where paused_at < now() - interval '2 s'");
    shop.faults.release();
    // Its lease has ended, one way or the other.
    await found("oncepost.attempts where id = request_id and coalesce(check_at, now()) < now() + interval '5 s'");
    expect(await system.query("select from oncepost.attempts where tenant = 'interrupted'")).toHaveLength(1);
    await system.query("delete from oncepost.pauses where tenant = 'interrupted'");
    await reaches("held", { state: "accepted" });
    expect(fake.inbox).toHaveLength(1);
  });

  test.concurrent("past the key's window it is not repeated", async () => {
    const { fake, order, reaches } = tenants.stuck;
    fake.faults.add("hang-up", to("old"));
    await order("old");
    await until(() => fake.requests.length > 0);
    await system.query("update oncepost.attempts set started_at = now() - interval '24 h' where tenant = 'stuck'");
    await reaches("old", { state: "unknown", reason: saying("key has expired") });
    expect(fake.inbox).toEqual([]);
  });
});

describe("whom and when", () => {
  const DAY = 86_400;
  const ago = (seconds) => ({ created: Math.floor(Date.now() / 1000) - seconds });

  test.concurrent("a reminder waits three days, is checked again when due, and is worthless after five", async () => {
    const { fake, shop, post, reaches, operations } = tenants.timed;
    for (const id of ["early", "due", "late", "canceled"]) shop.put({ id });
    const soon = ago(3 * DAY - 3);
    await Promise.all([
      post("reminder", "early", ago(DAY)),
      post("reminder", "due", soon),
      post("reminder", "late", ago(6 * DAY)),
    ]);
    await post("reminder", "canceled", ago(DAY));
    await reaches("canceled", { state: "pending" });
    shop.put({ id: "canceled", state: "canceled" });
    const [{ id }] = await operations("canceled");
    await system.query("update oncepost.queue set due_at = now() where operation_id = $1", id);

    await reaches("due", { state: "accepted" });
    await reaches("late", { state: "skipped", reason: saying("expired") });
    await reaches("canceled", { state: "skipped", reason: saying("no longer true") });
    await reaches("early", { state: "pending" });
    expect(fake.inbox).toMatchObject([{ recipient: "due@example.com" }]);
    expect(fake.inbox[0].time).toBeGreaterThanOrEqual((soon.created + 3 * DAY) * 1000);
  });

  test.concurrent("each recipient gets one mail, unless the allow-list leaves them out", async () => {
    const { fake, shop, post, reaches } = tenants.listed;
    const team = [
      { id: "a", address: "a@example.com" },
      { id: "b", address: "b@example.org" },
      { id: "c", address: "c@example.com" },
    ];
    shop.put({ id: "team", team });
    await Promise.all([post("team", "team"), post("team", "team")]);
    await reaches(
      "team",
      { state: "accepted" },
      { state: "skipped", reason: saying("allow-list") },
      { state: "accepted" },
    );
    expect(fake.inbox.map((mail) => mail.recipient).sort()).toEqual(["a@example.com", "c@example.com"]);
  });
});

describe("a ticket, then its acknowledgement", () => {
  const accepted = { state: "accepted" };

  test.concurrent("a guard skips the acknowledgement, never the ticket", async () => {
    const { fake, shop, receive, reaches } = tenants.desk;
    const cases = [
      [{ headers: { "Auto-Submitted": "auto-replied" } }, "automatic mail"],
      [{ from: "Shop <ORDERS@shop.example>" }, "our own"],
      [{ from: "" }, "no valid address"],
    ];
    for (const [mail, reason] of cases) {
      await reaches(await receive("keyed", mail), accepted, { state: "skipped", reason: saying(reason) });
    }
    expect([shop.tickets.length, fake.inbox.length]).toEqual([3, 0]);
  });

  test.concurrent("one sender gets only so many answers, however the address is spelled", async () => {
    const { fake, shop, receive, settles, operations } = tenants.capped;
    const spellings = [
      "eve@example.com",
      "EVE@example.com",
      "Eve <eve@Example.com>",
      "eve+1@example.com",
      "eve+2@example.com",
    ];
    await Promise.all([...spellings, "bob@example.com"].map((from) => receive("keyed", { from })));
    await settles({ accepted: 6 + 3, skipped: 3 });
    expect((await operations()).find(({ state }) => state === "skipped").reason).toContain("cap");
    expect([shop.tickets.length, fake.inbox.length]).toEqual([6, 3]);
  });
});

describe("a crash", () => {
  test("after the ticket was made finds it again, by key or by look-up, and makes no second one", async () => {
    const { fake, shop, receive, reaches } = tenants.crashed;
    shop.faults.add("create-then-hang", { when: () => true });
    const ids = [
      await receive("keyed", { from: "keyed@example.com" }),
      await receive("searched", { from: "searched@example.com" }),
    ];
    await until(() => shop.tickets.length === 2);
    await system.running("dispatcher").signal("SIGKILL");
    shop.faults.clear();
    expect(fake.inbox).toEqual([]);

    await system.start("dispatcher");
    for (const id of ids) await reaches(id, { state: "accepted" }, { state: "accepted" });
    expect(shop.tickets).toHaveLength(2);
    for (const { id, body } of shop.tickets)
      expect(fake.mailTo(body.from)).toMatchObject([{ subject: `Ticket ${id}` }]);
  });
});
