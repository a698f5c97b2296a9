import { crc32 } from "node:zlib";
import { Sender } from "@oncepost/runtime/kafka/sender";
import { createPipeline, payment, stripeEvent } from "./support/pipeline.js";
import { eventually, until } from "./support/until.js";

let p;

beforeAll(async () => {
  p = await createPipeline();
  await p.system.start("start");
});
afterAll(() => p.stop());

const stored = (event) => p.count("oncepost.events where provider_id = $1", event.id);
const duplicates = (event) =>
  p.count("oncepost.duplicates d join oncepost.events e on e.id = d.event_id where provider_id = $1", event.id);

describe("one fact, one email", () => {
  test.concurrent("the same event, many times at once and again later", async () => {
    p.shop.put({ id: "twice" });
    const event = payment("twice");
    await Promise.all(Array.from({ length: 8 }, () => p.deliver(event)));
    await p.reaches("twice", "accepted");
    await p.deliver(event);
    await eventually(async () => expect(await duplicates(event)).toBeGreaterThanOrEqual(8));
    expect(await stored(event)).toBe(1);
    expect(await p.decisions(event)).toMatchObject([{ outcome: "admitted" }]);
    expect(p.mail("twice")).toMatchObject([{ subject: "payment_intent.succeeded for twice" }]);
  });

  test.concurrent("two events for one fact", async () => {
    p.shop.put({ id: "pair" });
    const events = [payment("pair"), stripeEvent("checkout.session.completed", "pair", { id: "cs_pair" })];
    await Promise.all(events.map((event) => p.deliver(event)));
    const decisions = await Promise.all(events.map(p.decided));
    await p.reaches("pair", "accepted");
    expect(decisions.map(({ outcome, reason }) => `${outcome}: ${reason}`).sort()).toEqual([
      "admitted: the fact is new",
      "duplicate: the fact already has its operation",
    ]);
    expect(p.mail("pair")).toHaveLength(1);
  });

  test.concurrent("two partial refunds are two facts", async () => {
    p.shop.put({ id: "refunded" });
    const events = ["re_1", "re_2", "re_1"].map((refund_id) =>
      stripeEvent("refund.created", "refunded", { refund_id }),
    );
    for (const event of events) await p.deliver(event);
    expect(await p.decided(events[2])).toMatchObject({ outcome: "duplicate" });
    await p.reaches("refunded", "accepted", "accepted");
    expect(p.mail("refunded")).toHaveLength(2);
  });

  test.concurrent("keys that Postgres would refuse or merge stay apart", async () => {
    p.shop.put({ id: "odd" });
    const ids = ["a\0", "a\ud800", "a\ud801", "a\ufffd", "a/b", "a%2Fb"];
    for (const refund_id of ids) await p.deliver(stripeEvent("refund.created", "odd", { refund_id }));
    await p.reaches("odd", ...ids.map(() => "accepted"));
    expect(p.mail("odd")).toHaveLength(ids.length);
  });

  test.concurrent("a rule can see that a newer event came first, and equal times are not late", async () => {
    p.shop.put({ id: "disorder" });
    const events = [
      stripeEvent("shipping.arrived", "disorder", { created: 2000 }),
      stripeEvent("shipping.left", "disorder", { created: 1000 }),
      stripeEvent("shipping.signed", "disorder", { created: 2000 }),
    ];
    for (const event of events) await p.deliver(event);
    expect(await Promise.all(events.map(p.decided))).toMatchObject([
      { outcome: "admitted" },
      { outcome: "skipped", reason: "a newer update came first" },
      { outcome: "admitted" },
    ]);
    await p.reaches("disorder", "accepted", "accepted");
    expect(p.mail("disorder")).toHaveLength(2);
  });

  test.concurrent("a late event proceeds by default, since the record decides", async () => {
    p.shop.put({ id: "overtaken" });
    await p.deliver(stripeEvent("charge.updated", "overtaken", { created: 2000 }));
    await p.deliver(stripeEvent("payment_intent.succeeded", "overtaken", { created: 1000 }));
    await p.reaches("overtaken", "accepted");
    expect(await p.count("oncepost.events where resource = 'pi_overtaken' and late")).toBe(1);
    expect(p.mail("overtaken")).toHaveLength(1);
  });
});

describe("what must not send", () => {
  test.concurrent("a bad, stale or missing signature, or another tenant's secret", async () => {
    p.shop.put({ id: "forged" });
    const event = payment("forged");
    const { url, body } = p.sign(event);
    const statuses = [
      (await p.post(event, { secret: "whsec_guess" })).status,
      (await p.post(event, { time: new Date(Date.now() - 600_000) })).status,
      (await fetch(url, { method: "POST", body })).status,
      (await p.post(event, { secret: "whsec_south" })).status,
    ];
    expect(statuses).toEqual([401, 401, 401, 401]);
    // It shares the partition, so anything stored before it is stored by now.
    const marker = stripeEvent("charge.updated", "forged");
    await p.deliver(marker);
    await p.decided(marker);
    expect(await stored(event)).toBe(0);
    expect(p.mail("forged")).toEqual([]);
  });

  test.concurrent("another tenant's order", async () => {
    p.southShop.put({ id: "theirs" });
    const event = stripeEvent("hasty", "theirs");
    await p.deliver(event);
    expect(await p.decided(event)).toMatchObject({
      outcome: "skipped",
      reason: "gave up waiting: the record does not exist",
    });
    expect(p.mail("theirs")).toEqual([]);
  });

  test.concurrent.each([
    ["unknown", "charge.updated", {}, "no rule listens to this type"],
    ["unnamed", "payment_intent.succeeded", { metadata: {} }, "the event names no record"],
    ["bare", "payment_intent.succeeded", { metadata: null }, "the event names no record"],
    ["canceled", "payment_intent.succeeded", {}, "canceled"],
    ["pending", "hasty", {}, "gave up waiting: not paid yet"],
    ["early", "recent", { created: 1000 }, "it happened before the rule's start"],
  ])("an event that is %s is skipped with its reason", async (id, type, object, reason) => {
    p.shop.put({ id, state: ["canceled", "pending"].includes(id) ? id : "paid" });
    const event = stripeEvent(type, id, object);
    await p.deliver(event);
    expect(await p.decided(event)).toMatchObject({ outcome: "skipped", reason });
    expect(await p.operations(id)).toEqual([]);
    expect(p.mail(id)).toEqual([]);
  });

  test.concurrent("a rule in shadow mode decides but uses no key", async () => {
    p.shop.put({ id: "shadowed" });
    const event = stripeEvent("trial", "shadowed");
    await p.deliver(event);
    expect(await p.decided(event)).toMatchObject({ outcome: "admitted", mode: "shadow" });
    expect(await p.operations("shadowed")).toEqual([]);
  });
});

describe("records that lag or change", () => {
  test.concurrent("a missing, then pending order holds back later events of its resource", async () => {
    const [first, second] = [payment("lagging"), stripeEvent("charge.updated", "lagging")];
    await p.deliver(first);
    await p.deliver(second);
    expect(await p.parked(first)).toMatchObject({ failures: 0 });
    expect(await p.parked(second)).toMatchObject({ reason: "an earlier event of the same resource is parked" });
    p.shop.put({ id: "lagging", state: "pending" });
    await until(async () => (await p.parked(first)).reason === "not paid yet");
    expect(await p.decisions(second)).toEqual([]);

    p.shop.put({ id: "lagging", state: "paid" });
    expect((await p.decided(first)).id).toBeLessThan((await p.decided(second)).id);
    await p.reaches("lagging", "accepted");
    expect(p.mail("lagging")).toHaveLength(1);
    expect(await p.count("oncepost.parked_resources where resource = 'pi_lagging'")).toBe(0);
  });

  test.concurrent("an order canceled before dispatch is skipped, and a new event revives it", async () => {
    p.shop.put({ id: "changed-mind", held: true });
    await p.deliver(stripeEvent("reminder", "changed-mind"));
    await p.reaches("changed-mind", "pending");
    p.shop.put({ id: "changed-mind", state: "canceled", held: false });
    await p.hasten("changed-mind");
    await p.reaches("changed-mind", "skipped");
    expect(await p.operations("changed-mind")).toMatchObject([
      { reason: "no longer true: the rule's condition is false" },
    ]);
    expect(p.mail("changed-mind")).toEqual([]);

    p.shop.put({ id: "changed-mind", state: "paid" });
    await p.deliver(stripeEvent("reminder", "changed-mind"));
    await p.reaches("changed-mind", "accepted");
    expect(p.mail("changed-mind")).toHaveLength(1);
  });

  test.concurrent("an event taken for a duplicate gets its turn when the first no longer holds", async () => {
    p.shop.put({ id: "moved", slot: 1, held: true });
    const second = stripeEvent("reminder", "moved", { slot: 2 });
    await p.deliver(stripeEvent("reminder", "moved", { slot: 1 }));
    await p.reaches("moved", "pending");
    p.shop.put({ id: "moved", slot: 2, held: false });
    await p.deliver(second);
    expect(await p.decided(second)).toMatchObject({ outcome: "duplicate" });
    await p.hasten("moved");
    await p.reaches("moved", "accepted");
    expect((await p.decisions(second)).map(({ outcome }) => outcome)).toEqual(["duplicate", "admitted"]);
    expect(p.mail("moved")).toHaveLength(1);
  });

  test.concurrent("a corrected address is used, and earns no second email", async () => {
    p.shop.put({ id: "typo", held: true });
    await p.deliver(stripeEvent("reminder", "typo"));
    await p.reaches("typo", "pending");
    p.shop.put({ id: "typo", email: "corrected@example.com", held: false });
    await p.hasten("typo");
    await p.reaches("typo", "accepted");
    p.shop.put({ id: "typo", email: "again@example.com" });
    const event = stripeEvent("reminder", "typo");
    await p.deliver(event);
    expect(await p.decided(event)).toMatchObject({ outcome: "duplicate" });
    expect(["typo", "corrected", "again"].map((name) => p.mail(name).length)).toEqual([0, 1, 0]);
  });

  test.concurrent("a time from the clock holds, and one from a changed record moves", async () => {
    for (const id of ["clocked", "put-off"]) p.shop.put({ id, held: true });
    await p.deliver(stripeEvent("clocked", "clocked"));
    await p.deliver(stripeEvent("reminder", "put-off"));
    await p.reaches("clocked", "accepted");
    await p.reaches("put-off", "pending");
    p.shop.put({ id: "put-off", name: "Changed" });
    await p.hasten("put-off");
    await until(async () => (await p.operations("put-off"))[0].reason?.startsWith("put off"));
    expect([p.mail("clocked").length, p.mail("put-off").length]).toEqual([1, 0]);
    p.shop.put({ id: "put-off", held: false });
    await p.hasten("put-off");
  });

  test.concurrent("a copy is sent although its key was imported, as it is a second mail on purpose", async () => {
    await p.deliver(payment(p.shop.put({ id: "copied" }).id));
    await p.reaches("copied", "accepted");
    await p.system.query(`
      insert into oncepost.operations (id, tenant, rule, key, step, recipient, kind, state, due_at, accepted_at)
      values (gen_random_uuid(), 'north', 'receipt', 'copied', '', '', 'email', 'accepted', now(), now())`);
    expect(await p.operate("send-copy", (await p.operations("copied"))[0].id)).toMatchObject({ code: 0 });
    await p.reaches("copied", "accepted", "accepted");
    expect(p.mail("copied")).toHaveLength(2);
  });

  test.concurrent("a key that is imported while its mail is on its way to a retry is not sent", async () => {
    p.shop.put({ id: "imported", held: true });
    await p.deliver(stripeEvent("reminder", "imported"));
    await p.reaches("imported", "pending");
    // As the import leaves things when it could not cancel the operation, which was in flight just then.
    await p.system.query(`
      insert into oncepost.operations (id, tenant, rule, key, step, recipient, kind, state, due_at, accepted_at)
      values (gen_random_uuid(), 'north', 'reminder', 'imported', '', '', 'email', 'accepted', now(), now())`);
    p.shop.put({ id: "imported", held: false });
    await p.hasten("imported");
    await p.reaches("imported", "skipped");
    expect(p.mail("imported")).toEqual([]);
  });

  test.concurrent("one bad address among several costs only its own mail", async () => {
    p.shop.put({
      id: "party",
      guests: [
        { id: 1, address: "guest-1@example.com" },
        { id: 2, address: "nobody" },
      ],
    });
    await p.deliver(stripeEvent("party", "party"));
    await eventually(async () =>
      expect((await p.operations("party")).map(({ recipient, state }) => `${recipient} ${state}`).sort()).toEqual([
        "1 accepted",
        "2 failed",
      ]),
    );
    expect(p.mail("guest-1")).toHaveLength(1);
  });

  test.concurrent("recipients who could not be read get their mail once the record is mended", async () => {
    p.shop.put({ id: "unread", guests: [{ address: "guest-3@example.com" }] });
    await p.deliver(stripeEvent("party", "unread"));
    await p.reaches("unread", "failed");
    p.shop.put({ id: "unread", guests: [{ id: 3, address: "guest-3@example.com" }] });
    expect(await p.operate("retry", (await p.operations("unread"))[0].id, "--yes")).toMatchObject({ code: 0 });
    await until(() => p.mail("guest-3").length);
    expect(p.mail("guest-3")).toHaveLength(1);
  });

  test.concurrent("attachments that never come are given up on for now, and tried again", async () => {
    p.shop.put({ id: "attached", storeHangs: true });
    await p.deliver(stripeEvent("attached", "attached"));
    await p.reaches("attached", "retrying");
    expect((await p.operations("attached"))[0].reason).toContain("not rendered within");
    p.shop.put({ id: "attached", storeHangs: false });
    await p.reaches("attached", "accepted");
    expect(p.mail("attached")).toHaveLength(1);
  });

  test.concurrent("an address that is not one fails visibly", async () => {
    p.shop.put({ id: "garbled", email: "one@example.com, two@example.com" });
    await p.deliver(payment("garbled"));
    await p.reaches("garbled", "failed");
    expect((await p.operations("garbled"))[0].reason).toMatch(/address/);
    expect([...p.mail("one"), ...p.mail("two")]).toEqual([]);
  });
});

describe("bad events", () => {
  test.concurrent("malformed JSON is a dead letter that keeps its bytes", async () => {
    const body = '{"id": "evt_cut", "type":';
    expect(await p.post(body)).toMatchObject({ status: 200 });
    const letter = await until(
      async () => (await p.system.query("select * from oncepost.dead_letters where body = $1", Buffer.from(body)))[0],
    );
    expect(letter).toMatchObject({ tenant: "north", source: "stripe", cause: expect.stringMatching(/JSON/) });
  });

  test.concurrent("an event that its rule keeps failing on becomes a dead letter and releases the next", async () => {
    p.shop.put({ id: "keyless" });
    const [bad, good] = [stripeEvent("refund.created", "keyless"), payment("keyless")];
    await p.deliver(bad);
    await p.deliver(good);
    await p.reaches("keyless", "accepted");
    expect(await p.system.query("select cause from oncepost.dead_letters where rule = 'refund'")).toEqual([
      { cause: "each part of the key must be a string or a number, but is undefined" },
    ]);
    expect(p.mail("keyless")).toHaveLength(1);
  });

  test.concurrent("a stranger's record on the topic does not stall its partition", async () => {
    const sender = new Sender(`${p.system.env.ONCEPOST_TOPIC_PREFIX}.events`);
    await sender.send([{ key: "north/pi_after-junk", value: Buffer.from("junk") }]).finally(() => sender.close());
    p.shop.put({ id: "after-junk" });
    await p.deliver(payment("after-junk"));
    await p.reaches("after-junk", "accepted");
    expect(await p.count("oncepost.dead_letters where body = 'junk' and cause like '%single-object%'")).toBe(1);
  });
});

describe("providers and shops in trouble", () => {
  const attempts = (order) =>
    p.system.query(
      `select a.outcome, a.idempotency_key from oncepost.operations o join oncepost.attempts a on a.id = any(o.attempt_ids)
       where o.record_id = $1 order by a.id`,
      order,
    );

  test("one tenant's hanging shop stalls nobody else, and spends no attempts", async () => {
    p.southShop.put({ id: "south" });
    p.southShop.faults.add("hang", { when: () => true });
    const event = payment("south");
    await p.deliver(event, { tenant: "south" });
    p.shop.put({ id: "north" });
    await p.deliver(payment("north"));
    await p.reaches("north", "accepted");
    expect(await p.parked(event)).toMatchObject({
      failures: 0,
      reason: expect.stringContaining("owner is unavailable"),
    });
    expect([p.mail("north").length, p.mail("south").length]).toEqual([1, 0]);

    p.southShop.faults.clear();
    p.southShop.faults.release();
    await p.reaches("south", "accepted");
    expect(p.mail("south")).toHaveLength(1);
  });

  test("a timeout after the provider accepted is repeated under the same key, whatever comes between", async () => {
    p.shop.put({ id: "timeout" });
    for (const fault of ["accept-then-stall", "refuse"]) p.resend.faults.add(fault);
    await p.deliver(payment("timeout"));
    await p.reaches("timeout", "accepted");
    const made = await attempts("timeout");
    expect(made.map(({ outcome }) => outcome)).toEqual(["unknown", "fail", "accepted"]);
    expect(new Set(made.map((attempt) => attempt.idempotency_key)).size).toBe(1);
    expect(p.mail("timeout")).toMatchObject([{ id: (await p.operations("timeout"))[0].provider_id }]);
  });

  test("a request that was surely not accepted is made afresh, under a new key", async () => {
    p.shop.put({ id: "deferred" });
    p.resend.faults.add("defer");
    await p.deliver(payment("deferred"));
    await p.reaches("deferred", "accepted");
    const made = await attempts("deferred");
    expect(made.map(({ outcome }) => outcome)).toEqual(["retry", "accepted"]);
    expect(made[0].idempotency_key).not.toBe(made[1].idempotency_key);
    expect(p.mail("deferred")).toHaveLength(1);
  });

  test("with no idempotency key, a lost reply stays unknown and is never resent", async () => {
    for (const id of ["smtp-lost", "smtp-fine"]) p.shop.put({ id });
    p.smtp.faults.add("accept-then-hang-up");
    await p.deliver(stripeEvent("by_smtp", "smtp-lost"));
    await eventually(async () =>
      expect(await p.operations("smtp-lost")).toMatchObject([
        { state: "unknown", reason: expect.stringContaining("no idempotency key") },
      ]),
    );
    await p.deliver(stripeEvent("by_smtp", "smtp-fine"));
    await p.reaches("smtp-fine", "accepted");
    expect(await p.count("oncepost.attempts where check_at is not null")).toBe(0);
    expect(p.smtp.inbox.map(({ recipient }) => recipient)).toEqual(["smtp-lost@example.com", "smtp-fine@example.com"]);
  });
});

describe("outages at a provider", () => {
  test("a batch is not repeated once part of it has been sent anew", async () => {
    const orders = ["together-a", "together-b"].map((id) => p.shop.put({ id, held: true }).id);
    for (const id of orders) await p.deliver(stripeEvent("reminder", id));
    for (const id of orders) await p.reaches(id, "pending");
    for (const id of orders) p.shop.put({ id, held: false });
    p.resend.faults.add("error", { when: ({ recipients }) => recipients.length > 1 });
    await p.system.query("update oncepost.queue set due_at = now()");
    await p.reaches("together-a", "unknown");

    // The dispatcher is held, so that it next sees the batch only when the first mail has been accepted.
    const checks = (at) =>
      p.system.query(
        "update oncepost.attempts set check_at = $1 where check_at is not null and finished_at is not null returning 1",
        at,
      );
    expect(await p.operate("pause", "rule", "reminder")).toMatchObject({ code: 0 });
    await until(
      async () => (await p.operations("together-a"))[0].state === "unknown" && (await checks("2100-01-01")).length,
    );
    const [{ id }] = await p.operations("together-a");
    await until(
      async () => (
        await p.operate("settle", id, "--as", "not-sent", "--yes"),
        (await p.operations("together-a"))[0].state === "failed"
      ),
    );
    await checks("2100-01-01");
    p.resend.faults.clear();
    for (const args of [
      ["retry", id, "--yes"],
      ["resume", "rule", "reminder"],
    ])
      expect(await p.operate(...args)).toMatchObject({ code: 0 });
    await p.hasten("together-a");
    await p.reaches("together-a", "accepted");
    await checks("now");
    await eventually(async () =>
      expect((await p.operations("together-b"))[0].reason).toContain("settled part of its batch"),
    );
    expect(orders.map((order) => p.mail(order).length)).toEqual([1, 0]);
  });

  test("with no idempotency key, an outage pauses the mailer before it has made the backlog unknown", async () => {
    const orders = Array.from({ length: 60 }, (_, index) => p.shop.put({ id: `outage-${index}` }).id);
    const inState = (state) => p.count("oncepost.operations where key like 'outage-%' and state = $1", state);
    p.smtp.faults.add("accept-then-hang-up", { when: () => true });
    await Promise.all(orders.map((id) => p.deliver(stripeEvent("by_smtp", id))));
    await until(() => p.count("oncepost.pauses where name = 'smtp' and reason like 'calls keep ending in doubt%'"));
    p.smtp.faults.clear();
    await until(async () => (await inState("accepted")) + (await inState("unknown")) === orders.length);
    expect(await inState("unknown")).toBeLessThan(30);
    expect(orders.map((id) => p.smtp.mailTo(`${id}@example.com`).length)).toEqual(orders.map(() => 1));
  });

  test("a record that only a newer release can read holds its own partition and no other", async () => {
    const sender = new Sender(`${p.system.env.ONCEPOST_TOPIC_PREFIX}.events`);
    const partitionOf = (order) => crc32(`north/pi_${order}`) % 3;
    const [held, free] = [true, false].map((same) =>
      ["p", "q", "r", "s", "t", "u", "v", "w"].find((id) => (partitionOf(id) !== partitionOf("last")) === same),
    );
    await sender
      .send([{ key: `north/pi_${held}`, value: Buffer.from("c3010102030405060708", "hex") }])
      .finally(() => sender.close());
    for (const id of [held, free]) await p.deliver(payment(p.shop.put({ id }).id));
    await p.reaches(free, "accepted");
    await until(() => p.system.logs().includes("waits at a record from a newer release"));
    expect(await p.operations(held)).toEqual([]);
  });
});

describe("afterwards", () => {
  test("nothing is left in the queue or the outbox", () =>
    eventually(async () =>
      expect([await p.count("oncepost.queue"), await p.count("oncepost.outbox")]).toEqual([0, 0]),
    ));

  test("SIGTERM lets a send in flight finish, and the logs hold no secret, address or body", async () => {
    p.shop.put({ id: "last" });
    p.resend.faults.clear();
    p.resend.faults.add("accept-then-stall");
    await p.deliver(payment("last"));
    await until(() => p.mail("last").length);
    expect(await p.system.running("ingress").signal("SIGTERM")).toBe(0);
    expect(await p.count("oncepost.attempts where finished_at is null")).toBe(0);
    expect(p.system.logs()).toContain("payment_intent.succeeded");
    expect(p.system.logs()).not.toMatch(/whsec_|re_test|@example|order_id|Hello/);
  });
});
