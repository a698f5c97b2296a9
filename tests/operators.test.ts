import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { signDelivery, sources } from "oncepost";
import { startOperators } from "./support/operators.js";
import { payment } from "./support/pipeline.js";
import { eventually, until } from "./support/until.js";

const PAID = "payment_intent.succeeded";
let o, api;

beforeAll(async () => {
  o = await startOperators();
  api = o.api;
});
afterAll(() => o.stop());

const operation = async (order) => (await o.operations(order))[0];
const ids = ({ items }) => items.map(({ id }) => id);

describe("finding out why", () => {
  test.concurrent("every name of a mail leads to one timeline, from delivery to feedback", async () => {
    const event = await o.happen(PAID, "story");
    await o.reaches("story", "accepted");
    await o.deliver(event);
    const second = await o.happen("checkout.session.completed", "story", { object: { id: "cs_story" } });
    await o.decided(second);
    const { id, provider_id } = await operation("story");
    const now = new Date().toISOString();
    const feedback = signDelivery(sources.resend(), {
      secret: `whsec_${btoa("north")}`,
      body: { type: "email.delivered", created_at: now, data: { email_id: provider_id, to: ["story@example.com"] } },
      url: `${o.system.url("ingress")}/hooks/north/resend`,
    });
    expect((await fetch(feedback.url, feedback)).status).toBe(200);
    const { mail } = await api.showMessage({ id, reason: "ticket 7" });
    expect(mail).toMatchObject({ to: { address: "story@example.com" }, subject: o.mail("story")[0].subject });

    const expected = ["action", "attempt", "decision", "decision", "delivery", "delivery", "delivery", "feedback"];
    for (const q of ["Ann <STORY@example.com>", "story", "pi_story", event.id, second.id, provider_id, id]) {
      await eventually(async () => {
        const { entries, operations } = await api.timeline({ q });
        expect([q, entries.map(({ kind }) => kind).sort()]).toEqual([q, expected]);
        expect(operations).toMatchObject([{ id, state: "accepted" }]);
      });
      expect([q, ids((await api.search({ q })).operations)]).toEqual([q, [id]]);
    }
    const { entries } = await api.timeline({ q: id });
    expect(entries[0]).toMatchObject({ kind: "delivery", duplicate: false });
    expect(entries.find(({ kind }) => kind === "attempt").answer).toMatch(/^200/);
    expect(entries.find(({ kind }) => kind === "action")).toMatchObject({ actor: "root", reason: "ticket 7" });

    const why = await o.cli("why", "story@example.com");
    expect(why).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/admitted by receipt.*attempt at resend: accepted/s),
    });
  });

  test.concurrent("an order that has no mail says why: skipped, or still waiting", async () => {
    await o.decided(await o.happen(PAID, "void", { order: { state: "canceled" } }));
    await o.parked(await o.happen(PAID, "unpaid", { order: { state: "pending" } }));
    expect((await api.timeline({ q: "void" })).entries[1]).toMatchObject({ outcome: "skipped", reason: "canceled" });
    await eventually(async () => {
      expect((await api.timeline({ q: "unpaid" })).entries[1]).toMatchObject({
        kind: "parked",
        reason: "not paid yet",
      });
    });
    const { items } = await api.work({ list: "parked", cause: "not paid yet" });
    expect(items).toMatchObject([{ label: `${PAID} unpaid`, nextTryAt: expect.any(String) }]);
    expect(await o.cli("why", "never-heard-of")).toMatchObject({ code: 1, stdout: "" });
  });

  test.concurrent("filters narrow, and pages neither skip nor repeat", async () => {
    const since = new Date().toISOString();
    for (const n of [1, 2, 3, 4, 5]) await o.happen("refund.created", "paged", { object: { refund_id: `re_${n}` } });
    await o.reaches("paged", ...Array(5).fill("accepted"));
    const { items } = await api.operations({ rule: "refund", since });
    const paged = [];
    for (let after; after !== null;) {
      const page = await api.operations({ q: "paged@example.com", limit: 2, after });
      paged.push(...ids(page));
      after = page.next;
    }
    expect(paged).toHaveLength(5);
    expect(paged).toEqual(ids({ items }));

    const count = async (list, filter) => (await api[list]({ q: "paged", ...filter })).items.length;
    const { secret } = (await api.events({ q: "paged" })).items[0];
    const filters = {
      operations: { templateVersion: items[0].templateVersion, state: "accepted" },
      events: { secret, outcome: "admitted", rule: "refund" },
    };
    for (const [list, filter] of Object.entries(filters)) expect(await count(list, filter)).toBe(5);
    for (const filter of [{ templateVersion: "x" }, { state: "failed" }, { until: since }])
      expect(await count("operations", filter)).toBe(0);
    for (const filter of [{ secret: "x" }, { outcome: "skipped" }, { rule: "receipt" }])
      expect(await count("events", filter)).toBe(0);
    expect((await api.operations({ q: "paged/re_2" })).items).toMatchObject([{ key: "paged/re_2" }]);
  });

  test.concurrent("rejected deliveries are counted by cause, with nothing secret", async () => {
    for (let n = 0; n < 3; n++) await o.post(payment("forged"), { secret: "whsec_guess" });
    await eventually(async () => expect((await api.rejections()).items).toMatchObject([{ tenant: "north", count: 3 }]));
    const answer = await api.rejections();
    expect(answer.items[0].samples[0].headerNames).toContain("stripe-signature");
    expect(JSON.stringify(answer)).not.toMatch(/whsec_|v1=/);
  });
});

describe("replay", () => {
  test.concurrent("takes a dead letter through a preview to one email, and never to a second", async () => {
    await Promise.all(["order-1001", "order-1002"].map((id) => o.happen("fragile", id, { order: { broken: true } })));
    const [letter, other] = await Promise.all(["order-1001", "order-1002"].map(o.deadLetter));
    const { groups } = await api.work({ list: "dead-letters" });
    expect(groups).toMatchObject([{ cause: "order … of … has no total", rule: "fragile", count: 2 }]);

    o.shop.put({ id: "order-1001", broken: false });
    const preview = await api.replay({ deadLetters: true, cause: groups[0].cause, reason: "mended" });
    expect(await o.tally(preview)).toEqual({ "would send": 1, "would fail": 1 });
    expect(await o.operations("order-1001")).toEqual([]);
    const [job, twin] = await Promise.all([1, 2].map(() => api.confirmJob({ id: preview.id })));
    expect(twin.id).toBe(job.id);
    expect(await o.tally(job)).toEqual({ queued: 1, failed: 1 });
    await o.reaches("order-1001", "accepted");
    expect(ids(await api.work({ list: "dead-letters" }))).toEqual([other.id]);

    expect(await o.carryOut(api.replay({ ids: [letter.eventId] }))).toEqual([
      { "already sent": 1 },
      { "already sent": 1 },
    ]);
    expect(o.mail("order-1001")).toHaveLength(1);
    const { entries } = await api.timeline({ q: "order-1001" });
    expect(entries).toContainEqual(expect.objectContaining({ action: "replay", actor: "root", reason: "mended" }));
    expect((await api.audit({ action: "confirmJob" })).items.map(({ detail }) => detail.job)).toContain(job.id);

    expect(await o.cli("replay", "--dead-letters", "--yes")).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/has no total/),
    });
    await api.dismissDeadLetter({ id: other.id, reason: "a test order" });
    expect((await api.work({ list: "dead-letters" })).groups).toEqual([]);
  });

  test.concurrent("asks before an event has an effect under a second key", async () => {
    await o.happen("edition", "rekeyed", { order: { edition: 1 } });
    await o.decided(await o.happen("edition", "rekeyed", { order: { edition: 1 } }));
    await o.reaches("rekeyed", "accepted");
    const doubtful = { "needs confirmation": 2 };
    // An operation that fails for its address is a second mail too, once that is mended and it is retried.
    for (const email of ["no address", "rekeyed@example.com"]) {
      o.shop.put({ id: "rekeyed", edition: 2, email });
      expect(await o.carryOut(api.replay({ q: "rekeyed" }))).toEqual([doubtful, doubtful]);
      expect(await o.operations("rekeyed")).toHaveLength(1);
    }
    const [, done] = await o.carryOut(api.replay({ q: "rekeyed" }), { includeDoubtful: true });
    expect(done).toEqual({ queued: 1, duplicate: 1 });
    await o.reaches("rekeyed", "accepted", "accepted");
    expect(o.mail("rekeyed")).toHaveLength(2);
  });

  test.concurrent("tells what a rule would have done, and reaches before its start only when asked", async () => {
    await o.decided(await o.happen("recent", "old", { object: { created: 1_700_000_000 } }));
    await o.decided(await o.happen("trial", "shadowed"));
    expect(await o.tally(api.replay({ rule: "recent" }))).toEqual({ skipped: 1 });
    expect(await o.tally(api.replay({ rule: "recent", beforeStart: true }))).toEqual({ "would send": 1 });
    expect(await o.carryOut(api.replay({ rule: "trial" }))).toEqual([{ "would send": 1 }, { "would send": 1 }]);
    expect([await o.operations("old"), await o.operations("shadowed")]).toEqual([[], []]);

    expect(await o.cli("replay", "old", "--before-start")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/--yes/),
    });
    expect(await o.operations("old")).toEqual([]);
    const { code, stdout } = await o.cli("replay", "old", "--before-start", "--yes", "--json");
    expect([code, JSON.parse(stdout).tally[0].outcome]).toEqual([0, "queued"]);
    await o.reaches("old", "accepted");
  });

  test.concurrent("foresees a suppression", async () => {
    await o.happen(PAID, "barred");
    await o.reaches("barred", "accepted");
    await o.system.query(`insert into oncepost.suppressions (tenant, address_hash, category, cause, caused_at)
      select tenant, address_hash, '', 'complained', now() from oncepost.operations where key = 'barred'`);
    const event = await o.happen("hasty", "barred");
    await eventually(async () => expect((await api.operations({ q: event.id })).items[0].state).toBe("skipped"));
    expect(await o.tally(api.replay({ q: "barred" }))).toEqual({ "already sent": 1, suppressed: 1 });
    expect((await api.timeline({ q: "barred" })).suppressions).toMatchObject([{ cause: "complained" }]);
  });
});

describe("repairs", () => {
  test.concurrent("failed mail is retried, singly or by cause, and only what the preview saw", async () => {
    const orders = ["refused-1", "refused-2", "refused-3", "refused-4"];
    const fail = async (id) => {
      o.refuse(id);
      await o.happen("shipping.left", id);
      await o.reaches(id, "failed");
    };
    await Promise.all(orders.slice(0, 3).map(fail));
    const group = (await api.work({ list: "failed" })).groups.find(({ rule }) => rule === "shipping");
    expect(group.count).toBe(3);
    const preview = await o.finished(await api.changeMany({ change: "retry", rule: "shipping", cause: group.cause }));
    await fail("refused-4");
    for (const id of orders) o.shop.put({ id, mended: true });

    const { id } = await operation("refused-1");
    await api.retry({ id });
    expect(await o.carryOut(preview)).toEqual([{ "would retry": 3 }, { retried: 2 }]);
    for (const id of orders.slice(0, 3)) await o.reaches(id, "accepted");
    expect(orders.map((id) => o.mail(id).length)).toEqual([1, 1, 1, 0]);
    expect(await o.cli("retry", id, "--yes")).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/it is accepted/),
    });
    await expect(api.retry({ id })).rejects.toMatchObject({
      status: 409,
      message: expect.stringMatching(/it is accepted/),
    });
  });

  test.concurrent("an unknown send is never retried, only settled", async () => {
    for (const id of ["doubt-a", "doubt-b"]) {
      o.smtp.faults.add("accept-then-hang-up", {
        times: 1,
        when: ({ recipients }) => recipients.includes(`${id}@example.com`),
      });
      await o.happen("by_smtp", id);
    }
    for (const id of ["doubt-a", "doubt-b"]) await o.reaches(id, "unknown");
    const [a, b] = await Promise.all(["doubt-a", "doubt-b"].map(operation));
    for (const action of ["retry", "cancel", "sendCopy"])
      await expect(api[action]({ id: a.id, reason: "x" })).rejects.toMatchObject({ status: 409 });
    expect(await api.settle({ id: a.id, sent: true, providerId: "q1", reason: "in the log" })).toMatchObject({
      state: "accepted",
      providerId: "q1",
    });
    await expect(api.settle({ id: b.id, sent: true, providerId: "q1", reason: "x" })).rejects.toThrow(
      /Another operation/,
    );
    const unexplained = await o.finished(await api.changeMany({ change: "settle-not-sent", ids: [b.id] }));
    await expect(api.confirmJob({ id: unexplained.id })).rejects.toThrow(/say how you know/);
    expect(await o.cli("settle", b.id, "--as", "not-sent", "-r", "not in the log", "--yes")).toMatchObject({ code: 0 });
    await o.reaches("doubt-b", "failed");
    await api.retry({ id: b.id });
    await o.reaches("doubt-b", "accepted");
    expect(["doubt-a", "doubt-b"].map((id) => o.smtp.mailTo(`${id}@example.com`).length)).toEqual([1, 2]);
  });

  test.concurrent(
    "canceling takes the later steps along, a replay leaves them, and a retry brings them back",
    async () => {
      await o.happen("ticket", "steps", { order: { held: true } });
      await o.reaches("steps", "pending", "pending");
      expect(await o.carryOut(api.changeMany({ change: "cancel", rule: "ticket" }))).toEqual([
        { "would cancel": 1 },
        { canceled: 1 },
      ]);
      await o.reaches("steps", "canceled", "canceled");
      o.shop.put({ id: "steps", held: false });
      expect((await o.carryOut(api.replay({ q: "steps" })))[1]).toEqual({ "left alone": 2 });
      const [mail, call] = (await o.operations("steps")).sort((a, b) => a.kind.localeCompare(b.kind));
      await expect(api.retry({ id: mail.id })).rejects.toThrow(/the step before it/);
      await api.retry({ id: call.id });
      await o.hasten("steps");
      await o.reaches("steps", "accepted", "accepted");
      expect((await api.showMessage({ id: call.id, reason: "x" })).call.body).toContain("steps@example.com");
      expect(o.mail("steps")).toHaveLength(1);
    },
  );

  test.concurrent("a pause holds one tenant's rule and drops nothing", async () => {
    await api.pause({ kind: "rule", name: "pausable", tenant: "north", reason: "wrong totals" });
    // The promise is two seconds.
    await new Promise((resolve) => setTimeout(resolve, 2000));
    await o.decided(await o.happen("pausable", "held"));
    await o.happen("pausable", "free", { tenant: "south" });
    await o.reaches("free", "accepted");
    expect((await api.operations({ q: "held" })).items).toMatchObject([{ state: "pending", paused: true }]);
    expect(o.mail("held")).toEqual([]);
    await expect(api.resume({ kind: "rule", name: "pausable" })).rejects.toMatchObject({ status: 404 });
    await expect(api.pause({ kind: "mailer", name: "defualt", reason: "x" })).rejects.toThrow(
      /There are: default, smtp/,
    );
    await api.resume({ kind: "rule", name: "pausable", tenant: "north" });
    await o.reaches("held", "accepted");
  });

  test.concurrent("a second copy needs a reason, and a double click makes one", async () => {
    await o.happen(PAID, "copied");
    await o.reaches("copied", "accepted");
    const { id } = await operation("copied");
    await expect(api.sendCopy({ id, reason: " " })).rejects.toThrow("reason: say why");
    const clicks = await Promise.allSettled([1, 2].map(() => api.sendCopy({ id, reason: "lost it" })));
    expect(clicks.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    await o.reaches("copied", "accepted", "accepted");
    expect(o.mail("copied")).toHaveLength(2);
    expect((await api.timeline({ q: "copied" })).operations.map(({ copy }) => copy)).toEqual([1, 0]);
  });

  test.concurrent("an imported key covers every step of its fact, for its tenant alone", async () => {
    const folder = mkdtempSync(join(tmpdir(), "keys-"));
    const file = join(folder, "sent.csv");
    writeFileSync(file, "\ufeffSent at;Order\r\n2027-01-01;by/hand\r\n2027-01-01;by/hand\r\n");
    const imported = await o.cli("import-keys", "ticket", file, "--column", "order", "-t", "north", "--yes");
    rmSync(folder, { recursive: true });
    expect(imported).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Imported 1 keys/) });
    expect(await o.decided(await o.happen("ticket", "by/hand"))).toMatchObject({ outcome: "duplicate" });
    expect(await o.operations("by/hand")).toEqual([]);
    expect((await api.timeline({ q: "by/hand" })).operations).toMatchObject([{ eventId: null, state: "accepted" }]);
    expect(await o.tally(api.replay({ q: "by/hand" }))).toEqual({ "already sent": 2 });
    await o.happen("ticket", "by/hand", { tenant: "south" });
    await o.reaches("by/hand", "accepted", "accepted");

    await o.decided(await o.happen("later", "raced"));
    const input = { tenant: "north", rule: "later", keys: [["raced"]] };
    const counts = { imported: 1, known: 0, seen: 1, canceled: 1 };
    expect(await api.importKeys({ ...input, preview: true })).toEqual(counts);
    expect(await api.importKeys(input)).toEqual(counts);
    await o.reaches("raced", "canceled");
    await expect(api.retry({ id: (await operation("raced")).id })).rejects.toThrow(/imported as already sent/);
  });
});

test("the overview's figures and the gauges agree with the store", async () => {
  await eventually(async () => {
    const { totals, series } = await api.overview({ window: "1h" });
    expect(totals).toMatchObject({
      events: await o.count("oncepost.events where not is_feedback"),
      feedback: 1,
      duplicate: await o.count("oncepost.decisions where outcome = 'duplicate' and mode = 'live'"),
      operations: {
        accepted: await o.count("oncepost.operations where state = 'accepted' and event_id is not null"),
        failed: 1,
      },
    });
    expect(series.reduce((sum, { events }) => sum + events, 0)).toBe(totals.events);
    expect(totals.latency.p50).toBeGreaterThan(0);
  });
  expect((await api.overview({ tenant: "south" })).totals).toMatchObject({ events: 2, operations: { accepted: 3 } });
  expect((await api.backlog()).counts).toMatchObject({ parked: 1, failed: 1, deadLetters: 0, unknown: 0, paused: 0 });
  const metrics = () => fetch(`${o.system.url("console")}/metrics`).then((response) => response.text());
  await until(async () => (await metrics()).includes('oncepost_work{list="failed"} 1'));
  expect(await metrics()).toMatch(
    /oncepost_backlog\{stage="events"\} 0\n.*oncepost_backlog_oldest_seconds\{stage="parked"\} \d/s,
  );
  expect(await o.cli("status")).toMatchObject({ code: 0, stdout: expect.stringMatching(/1 parked, 1 failed/) });
  expect(o.system.logs()).not.toMatch(/@example\.com|the-root-token|"level":"error"/);
});

// These come last, since they leave work behind that the figures above do not count.
describe("a job keeps to what was chosen and previewed", () => {
  const confirm = (preview) => o.tally(api.confirmJob({ id: preview.id }));

  test.concurrent("a cancel leaves what failed, or was retried, after its preview", async () => {
    const set = (order, change) => o.system.query(`update oncepost.operations set ${change} where key = $1`, order);
    const fail = (order) =>
      o.system.query(
        `with failed as (
          update oncepost.operations set state = 'failed', reason = 'refused', updated_at = now() where key = $1 returning id
        ) delete from oncepost.queue where operation_id = (select id from failed)`,
        order,
      );
    const since = new Date().toISOString();
    const orders = ["failed-before", "failed-after", "revived", "readmitted", "tried-again"];
    await Promise.all(orders.map(async (id) => o.decided(await o.happen("later", id))));
    await Promise.all(["failed-before", "revived"].map(fail));
    const preview = async (state) =>
      o.finished(await api.changeMany({ change: "cancel", rule: "later", since, state }));
    await set("readmitted", "state = 'skipped', reason = 'suppressed'");
    const [failed, waiting] = await Promise.all(["failed", undefined].map(preview));

    await fail("failed-after");
    await api.retry({ id: (await operation("revived")).id });
    await set("readmitted", "state = 'pending', admitted_at = now(), updated_at = now()");
    await set("tried-again", "state = 'retrying', reason = 'busy', updated_at = now()");
    await Promise.all([failed, waiting].map(confirm));
    const states = await Promise.all(orders.map(async (id) => (await operation(id)).state));
    expect(states).toEqual(["canceled", "failed", "pending", "pending", "canceled"]);
  });

  test.concurrent("a replay leaves a dead letter that is newer than its preview", async () => {
    await o.happen("fragile", "twice-dead", { order: { broken: true } });
    const { id, eventId } = await o.deadLetter("twice-dead");
    const preview = await o.finished(await api.replay({ deadLetters: true, q: "twice-dead" }));
    // Only one rule listens to this event, so the later dead letter takes that rule over.
    await o.system.query("update oncepost.dead_letters set rule = 'hasty' where id = $1", id);
    const [later] = await o.system.query(
      `insert into oncepost.dead_letters (id, tenant, source, event_id, rule, cause)
       values (gen_random_uuid(), 'north', 'stripe', $1, 'fragile', 'later') returning id`,
      eventId,
    );
    o.shop.put({ id: "twice-dead", broken: false });
    await confirm(preview);
    expect(await o.count("oncepost.dead_letters where id = $1 and resolved_at is null", later.id)).toBe(1);
    expect(await o.count("oncepost.operations where key = 'twice-dead' and rule = 'fragile'")).toBe(0);
  });

  test.concurrent("a dead letter's id replays it alone", async () => {
    await o.happen("fragile", "named-dead", { order: { broken: true } });
    const { id, eventId } = await o.deadLetter("named-dead");
    const [other] = await o.system.query(
      `insert into oncepost.dead_letters (id, tenant, source, event_id, rule, cause)
       values (gen_random_uuid(), 'north', 'stripe', $1, 'hasty', 'other') returning id`,
      eventId,
    );
    const fails = async (filter) => (await o.tally(api.replay({ deadLetters: true, ...filter })))["would fail"] ?? 0;
    const filters = [{ q: id }, { q: eventId }, { q: other.id }, { letterIds: [other.id] }];
    expect(await Promise.all(filters.map(fails))).toEqual([1, 1, 0, 0]);
    await expect(api.replay({ letterIds: [id] })).rejects.toMatchObject({ status: 400 });
  });

  test.concurrent("a replay by outcome leaves what was decided so after its preview", async () => {
    await o.happen("fragile", "decided-late", { order: { broken: true } });
    await o.deadLetter("decided-late");
    const preview = await o.finished(await api.replay({ q: "decided-late", outcome: "admitted" }));
    o.shop.put({ id: "decided-late", broken: false });
    await o.carryOut(api.replay({ q: "decided-late" }));
    expect([preview.tally, await confirm(preview)]).toEqual([[], {}]);
  });
});

// Apart from those above, one of which cancels all of a rule's mail.
describe("a confirmed cancel", () => {
  test.concurrent.each([
    ["state", { state: "retrying" }, ["canceled", "retrying", "canceled", "retrying"]],
    ["cause", { cause: "busy" }, ["canceled", "retrying", "retrying", "retrying"]],
  ])("by %s leaves what came to match it after its preview", async (name, filter, expected) => {
    const orders = ["again", "untried", "other-cause", "revived"].map((id) => `${name}-${id}`);
    const [again, , otherCause, revived] = orders;
    const attempt = (order, reason, state = "retrying") =>
      o.system.query(
        `with made as (
          insert into oncepost.attempts (id, request_id, finished_at, tenant, provider, account, idempotency_key, operation_ids, outcome, reason, format)
          select gen_random_uuid(), id, now(), tenant, 'resend', '', '', array[id], 'retry', $2, '' from oncepost.operations where key = $1
          returning id
        )
        update oncepost.operations set state = $3, reason = $2, updated_at = now(), attempt_ids = attempt_ids || (select id from made)
        where key = $1`,
        order,
        reason,
        state,
      );
    await Promise.all(orders.map(async (id) => o.decided(await o.happen("later", id))));
    const chosen = await Promise.all(orders.map(async (id) => (await operation(id)).id));
    await Promise.all([attempt(again, "busy"), attempt(otherCause, "down"), attempt(revived, "busy", "failed")]);
    await api.retry({ id: chosen[3] });
    const preview = await o.finished(await api.changeMany({ change: "cancel", ids: chosen, ...filter }));

    await Promise.all(orders.map((id) => attempt(id, "busy")));
    await o.carryOut(preview);
    expect(await Promise.all(orders.map(async (id) => (await operation(id)).state))).toEqual(expected);
  });

  test.concurrent("leaves every step of a chain that was retried after its preview", async () => {
    await o.happen("ticket", "chain", { order: { held: true } });
    await o.reaches("chain", "pending", "pending");
    await o.system.query(`
      insert into oncepost.operations (id, event_id, parent_id, tenant, rule, key, step, recipient, kind, state, due_at)
      select gen_random_uuid(), event_id, id, tenant, rule, key, 'third', recipient, kind, state, due_at
      from oncepost.operations where key = 'chain' and kind = 'email'`);
    const chain = () => o.system.query("select id, kind, state from oncepost.operations where key = 'chain'");
    const steps = await chain();
    const { id } = steps.find(({ kind }) => kind === "http");
    await api.cancel({ id });
    const preview = await o.finished(await api.changeMany({ change: "cancel", ids: ids({ items: steps }) }));
    await api.retry({ id });
    await o.carryOut(preview);
    expect((await chain()).map(({ state }) => state)).toEqual(["pending", "pending", "pending"]);
  });
});

test("a timeline keeps to the newest operations of a fact that has very many, and to the one asked for", async () => {
  await o.happen(PAID, "crowd");
  await o.reaches("crowd", "accepted");
  const { id } = await operation("crowd");
  await o.system.query(`
    with more as (
      insert into oncepost.operations (id, event_id, tenant, rule, key, step, recipient, kind, state, due_at, accepted_at)
      select gen_random_uuid(), event_id, tenant, rule, key, step, n, kind, state, now(), now()
      from oncepost.operations, generate_series(1, 1000) as n where key = 'crowd' returning id
    )
    update oncepost.decisions set operation_ids = operation_ids || array(select id from more) where key = 'crowd'`);
  const { operations, truncated } = await api.timeline({ q: id });
  expect([operations.length, operations.at(-1).id, truncated]).toEqual([201, id, true]);
});
