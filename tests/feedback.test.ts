import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { transportState } from "@oncepost/core/projections/fold";
import { rebuildPage } from "@oncepost/runtime/store/projections";
import fc from "fast-check";
import { HARD, POLICY, SOFT, startFeedback } from "./support/feedback.js";
import { eventually, until } from "./support/until.js";

const T = Date.UTC(2026, 0, 1);
let f;

beforeAll(async () => void (f = await startFeedback()));
afterAll(() => f.stop());

const suppressions = async (mailbox, tenant = "north") =>
  (await f.api.suppressions({ tenant, address: `${mailbox}@example.com` })).items;
const unmatched = async (tenant?) =>
  (await f.api.unmatchedFeedback({ tenant, limit: 1000 })).items.map((one) => one.eventId);
const decisions = (event) =>
  f.system.query("select outcome, reason from oncepost.decisions where event_id = $1", event.id);

/** Whether a rebuild would change nothing. It is rolled back. */
const projectionsMatchFacts = () =>
  f.db
    .transaction(async (tx) => Promise.reject(await rebuildPage(tx, { after: "", upTo: null })))
    .catch((result) => ("wrong" in result ? result.wrong === 0 : Promise.reject(result)));

describe("feedback that beats the send's reply", () => {
  test("counts, suppresses and triggers once the reply names the message", async () => {
    f.resend.faults.add("accept-then-stall");
    await f.order("receipt", "early", "south");
    const { id } = await until(() => f.resend.mailTo("early@example.com")[0]);
    const mail = { provider_id: id, address: "early@example.com" };
    const delay = await f.hear(mail, "delivery_delayed", { via: "pool", time: T });
    await f.hear(mail, "bounced", { via: "pool", bounce: HARD, time: T + 1 });
    expect(delay.tenant).toBe("");
    expect(await unmatched()).toContain(delay.id);
    expect(await unmatched("south")).toEqual([]);
    expect(await suppressions("early", "south")).toEqual([]);

    f.resend.faults.release();
    const sent = await f.settled("receipt", "early", "south");
    expect((await f.feedback(sent)).projection.transport).toEqual({
      delayedAt: T,
      bouncedAt: T + 1,
      bounce: "address",
    });
    expect(await unmatched()).not.toContain(delay.id);
    expect(await f.settled("alarm", "early", "south")).toMatchObject({
      state: "accepted",
      address: "staff-early@example.com",
    });
    await eventually(async () =>
      expect(await suppressions("early", "south")).toMatchObject([{ address: "early@example.com", cause: "bounced" }]),
    );
    expect(await suppressions("early", "north")).toEqual([]);
    expect((await f.stored(delay.provider_id)).tenant).toBe("south");
  });

  test("settles an unknown, but not on another tenant's word", async () => {
    f.smtp.faults.add("accept-then-hang-up");
    const doubtful = { ...(await f.send("keyless", "doubt")), provider_id: "told-later" };
    expect(doubtful.state).toBe("unknown");
    const foreign = await f.hear(doubtful, "complained", { via: "south" });
    expect((await f.operation("keyless", "doubt")).state).toBe("unknown");
    expect(await f.feedback(doubtful)).toBeUndefined();
    expect(await suppressions("doubt")).toEqual([]);
    expect(await unmatched("south")).toEqual([foreign.id]);

    await f.hear(doubtful, "opened", { tagged: false });
    await f.hear(doubtful, "delivered");
    expect(await f.operation("keyless", "doubt")).toMatchObject({ state: "accepted", provider_id: "told-later" });
    expect((await f.feedback(doubtful)).history.map(({ kind }) => kind)).toEqual(["opened", "delivered"]);
    expect(f.smtp.mailTo("doubt@example.com")).toHaveLength(1);
  });
});

describe("projections", () => {
  const reports = [
    ["sent"],
    ["bounced", { bounce: SOFT }],
    ["delivered"],
    ["opened"],
    ["opened"],
    ["clicked"],
    ["bounced", { bounce: POLICY }],
    ["complained"],
  ];
  const expected = {
    transport: { acceptedAt: T, bouncedAt: T + 1, deliveredAt: T + 2, bounce: "policy" },
    safety: { complainedAt: T + 7 },
    engagement: {
      opens: 2,
      firstOpenedAt: T + 3,
      lastOpenedAt: T + 4,
      clicks: 1,
      firstClickedAt: T + 5,
      lastClickedAt: T + 5,
    },
  };

  test("every order and duplication gives one state, which a rebuild under traffic also gives", async () => {
    const all = reports.map((_, index) => index);
    const arrivals = fc
      .array(fc.constantFrom(...all), { maxLength: 5 })
      .chain((again) => fc.shuffledSubarray([...all, ...again], { minLength: all.length + again.length }));
    const orders = fc.sample(arrivals, { seed: 6, numRuns: 16 });
    const mails = await Promise.all(orders.map((_, index) => f.send("receipt", `shuffled${index}`)));
    const play = async (nth, order) => {
      const ids = [];
      for (const index of order) {
        const [type, more] = reports[index];
        const how = { via: nth % 4 === 0 ? "pool" : "north", tagged: (nth + index) % 3 !== 0 };
        ids.push(await f.report(mails[nth], type, { id: `msg_${nth}_${index}`, time: T + index, ...how, ...more }));
      }
      for (const id of ids) await f.stored(id);
    };
    const projections = () => Promise.all(mails.map(async (mail) => (await f.feedback(mail)).projection));

    await Promise.all(orders.map((order, nth) => play(nth, nth < 8 ? order : order.slice(0, 4))));
    expect((await projections()).slice(0, 8)).toEqual(Array(8).fill(expected));
    expect(await projectionsMatchFacts()).toBe(true);

    // As after a release that folds differently, and after damage.
    await f.system.query(`update oncepost.projections set version = 0, state = '{"old": "shape"}' where ref < '8'`);
    await f.system.query("delete from oncepost.projections where ref >= 'c'");
    await f.system.query("insert into oncepost.projections values ($1, 1, 'nothing', 'north', '{}')", randomUUID());
    expect(await projectionsMatchFacts()).toBe(false);
    const sentBefore = f.resend.inbox.length;
    const rebuilding = f.api.rebuildProjections({}).then(f.finished);
    await Promise.all(orders.map((order, nth) => nth >= 8 && play(nth, order.slice(4))));
    expect(await rebuilding).toMatchObject({ state: "done" });
    expect(await projections()).toEqual(Array(16).fill(expected));
    expect(await projectionsMatchFacts()).toBe(true);
    expect(f.resend.inbox).toHaveLength(sentBefore);
  });

  test.concurrent("the rebuild command says what it folded", async () => {
    expect(await f.cli("projections", "rebuild")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/\d+ +facts folded/),
    });
  });

  test.concurrent("someone else's bounce of the message is history, and no more", async () => {
    const mail = await f.send("receipt", "copied");
    await f.hear(mail, "delivered");
    await f.hear(mail, "bounced", { bounce: HARD, to: ["archive@example.com"] });
    const { history, projection } = await f.feedback(mail);
    expect(history.map(({ otherRecipient }) => otherRecipient)).toEqual([false, true]);
    expect(transportState(projection.transport)).toBe("delivered");
    expect(await suppressions("copied")).toEqual([]);
    expect(await suppressions("archive")).toHaveLength(1);
  });

  test.concurrent("feedback about mail that we never sent is kept, and triggers nothing", async () => {
    const event = await f.hear({ provider_id: "not-ours", address: "stranger@example.com" }, "delivery_delayed");
    await f.hear({ provider_id: "nor-this", address: "stranger@example.com" }, "opened");
    expect((await f.cli("unmatched", "-t", "north", "-n", "1")).stdout).toContain("There may be more");
    expect(await f.cli("unmatched", "-t", "north")).toMatchObject({
      stdout: expect.stringMatching(/delayed +not-ours/),
    });
    expect(await decisions(event)).toEqual([]);
  });

  test.concurrent("with the analysts' topics off, no trigger exists", async () => {
    expect(await f.system.query("select tgname from pg_trigger where tgname like 'note%'")).toEqual([]);
    expect(await f.finished(await f.api.republish({}))).toMatchObject({
      state: "failed",
      error: expect.stringMatching(/are off/),
    });
  });
});

describe("suppression", () => {
  test.concurrent.each([
    ["hard", "bounced", { bounce: HARD }, "skipped"],
    ["spam", "complained", {}, "skipped"],
    ["spelled", "complained", { to: ["Ada <SPELLED@Example.COM.>"] }, "skipped"],
    ["nameless", "complained", { to: [] }, "skipped"],
    ["soft", "bounced", { bounce: SOFT }, "accepted"],
    ["policy", "bounced", { bounce: POLICY }, "accepted"],
    ["vague", "bounced", { bounce: { type: "Undetermined" } }, "accepted"],
  ])("after %s feedback (%s), the next receipt", async (mailbox, type, more, state) => {
    await f.hear(await f.send("receipt", `${mailbox}.1`), type, more);
    expect((await f.send("receipt", `${mailbox}.2`)).state).toBe(state);
    expect((await f.send("receipt", `${mailbox}.3`, "south")).state).toBe("accepted");
    expect(f.resend.mailTo(`${mailbox}@example.com`)).toHaveLength(state === "accepted" ? 3 : 2);
  });

  test.concurrent("an old event does not undo a removal, and a new one does", async () => {
    const mail = await f.send("receipt", "mended.1");
    await f.hear(mail, "bounced", { bounce: HARD, time: T });
    expect(await f.cli("suppressions", "remove", "Mended@example.com", "-t", "north")).toMatchObject({
      stdout: "Removed.\n",
    });
    await f.hear(mail, "complained", { time: T + 1000 });
    expect((await f.send("receipt", "mended.2")).state).toBe("accepted");

    await f.hear(mail, "complained", { time: Date.now() + 3_600_000 });
    expect(await f.send("receipt", "mended.3")).toMatchObject({ state: "skipped", reason: "suppressed: complained" });
    // The provider's clock is an hour ahead of ours.
    const mended = { tenant: "north", address: "mended@example.com" };
    expect(await f.api.removeSuppression(mended)).toEqual({ changed: true, suppressions: [] });
    expect(await f.api.addSuppression(mended)).toMatchObject({ changed: true, suppressions: [{ cause: "added" }] });
  });

  test.concurrent("a mistake is refused with its cause", async () => {
    const add = (input) => f.api.addSuppression({ tenant: "north", address: "a@example.com", ...input });
    await expect(add({ address: "nobody" })).rejects.toThrow('it has no "@"');
    await expect(add({ category: "nwes" })).rejects.toThrow("There are: news, tips");
    await expect(add({ tenant: undefined })).rejects.toThrow("Say which tenant");
  });

  test.concurrent("an import previews first, and an export reads back the same", async () => {
    const folder = mkdtempSync(`${tmpdir()}/oncepost-`);
    const file = `${folder}/list.csv`;
    writeFileSync(
      file,
      "Email;Reason\r\nlisted1@example.com;Bounce\r\n=listed2@example.com;Unsubscribed\r\nbroken;Bounce\r\n",
    );
    const run = (...args) => f.cli("suppressions", "import", file, "-t", "south", ...args);
    expect(await run()).toMatchObject({ code: 2, stderr: expect.stringContaining("Row 4: Not an email address") });
    expect(await suppressions("listed1", "south")).toEqual([]);
    expect((await run("--yes")).code).toBe(1);
    rmSync(folder, { recursive: true });
    expect(await f.send("receipt", "listed1", "south")).toMatchObject({ reason: "suppressed: imported" });

    const { stdout: csv } = await f.cli("suppressions", "export", "-t", "south");
    expect(csv).toContain(`"'=listed2@example.com",optional mail,imported`);
    const again = await f.api.importSuppressions({ tenant: "south", csv });
    expect(again.unreadable).toBe(0);
    expect(Object.fromEntries(again.categories.map(({ category, added }) => [category, added]))).toEqual({
      "": 0,
      "*": 0,
    });
  });
});

describe("a rule that opts in to feedback", () => {
  test.concurrent.each([
    ["tagged", {}],
    ["untagged", { tagged: false }],
    ["pooled", { via: "pool", tagged: false }],
  ])("knows the record, and cannot recurse (%s)", async (mailbox, how) => {
    await f.report(await f.send("receipt", mailbox), "delivery_delayed", how);
    const alarm = await f.settled("alarm", mailbox);
    expect(alarm).toMatchObject({ state: "accepted", address: `staff-${mailbox}@example.com` });
    const echo = await f.hear(alarm, "delivery_delayed", how);
    await eventually(async () =>
      expect(await decisions(echo)).toEqual([
        { outcome: "skipped", reason: "the feedback is about the mail of a rule that reacts to feedback" },
      ]),
    );
    expect(f.resend.mailTo(alarm.address)).toHaveLength(1);
  });
});

describe("unsubscribe", () => {
  async function linkOf(mailbox) {
    await f.send("news", `${mailbox}.1`);
    const [{ headers }] = f.resend.mailTo(`${mailbox}@example.com`);
    expect(headers["List-Unsubscribe-Post"]).toBe("List-Unsubscribe=One-Click");
    const [, path] = /^<https:\/\/hooks\.shop\.example(\/unsubscribe\/[\w-]+)>$/.exec(headers["List-Unsubscribe"]);
    return f.system.url("ingress") + path;
  }
  const oneClick = (link) =>
    fetch(link, { method: "POST", body: new URLSearchParams({ "List-Unsubscribe": "One-Click" }), redirect: "error" });

  test.concurrent("one click leaves one category, and the link works again after a removal", async () => {
    const link = await linkOf("leaver");
    expect(Buffer.from(link.split("/").at(-1), "base64url").toString()).not.toContain("leaver");
    expect(await (await oneClick(link)).text()).toContain("You are unsubscribed");
    await eventually(async () => expect(await suppressions("leaver")).toMatchObject([{ category: "news" }]));
    const next = await Promise.all(["news", "tips", "receipt"].map((rule) => f.send(rule, "leaver.2")));
    expect(next.map(({ state }) => state)).toEqual(["skipped", "accepted", "accepted"]);
    const receipt = f.resend.inbox.find(({ operationId }) => operationId === next[2].id);
    expect(receipt.headers).not.toHaveProperty("List-Unsubscribe");
    const { history } = await f.feedback(await f.operation("news", "leaver.1"));
    expect(history).toMatchObject([{ kind: "unsubscribed", origin: "unsubscribe" }]);

    await f.api.removeSuppression({ tenant: "north", address: "leaver@example.com", category: "news" });
    await oneClick(link);
    await eventually(async () => expect(await suppressions("leaver")).toHaveLength(1));
  });

  test.concurrent("a visit only asks, and an altered link does nothing", async () => {
    const link = await linkOf("stayer");
    const page = await (await fetch(link)).text();
    expect(page).toContain('<form method="post">');
    expect(page).toContain("“news” emails from north &#60;b&#62;");
    for (const altered of [
      link.slice(0, -3),
      `${link}AAAA`,
      link.replace(/[^/]+$/, "%E0"),
      link.replace(/[^/]+$/, ""),
    ]) {
      expect((await oneClick(altered)).status).toBe(404);
    }
    // Reported under the key that an unsubscribe would have, so that it comes after one.
    const mail = await f.operation("news", "stayer.1");
    await f.hear({ ...mail, provider_id: mail.id }, "opened");
    expect(await suppressions("stayer")).toEqual([]);
  });
});

test("logs hold no address", () => expect(f.system.logs()).not.toMatch(/@example\.com/));
