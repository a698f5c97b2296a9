import { readFileSync } from "node:fs";
import { createClient } from "@oncepost/console/api/client";
import { onPath } from "@oncepost/infra/stack/programs";
import { chromium } from "playwright-core";
import { createPipeline, payment, stripeEvent } from "./support/pipeline.js";
import { ROOT } from "./support/system.js";
import { eventually, until } from "./support/until.js";

const TOKEN = "the-root-token-of-the-page-test";
const HOSTILE = `<img src=x onerror="document.title='run'"><b id="planted">&amp;</b>`;

let p, api, browser, page;
/** Uncaught errors, breaches of the policy, and requests to anywhere but the console. */
let faults;

beforeAll(async () => {
  const executablePath = onPath("chromium", "chromium-browser", "google-chrome");
  if (!executablePath) throw new Error("This test needs Chromium on the PATH.");
  p = await createPipeline({
    ONCEPOST_CONFIG: `${ROOT}tests/configs/console-page.config.ts`,
    ONCEPOST_ROOT_TOKEN: TOKEN,
  });
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  await p.system.start("ingress", "processor", "dispatcher", "console");
  api = createClient({ url: p.system.url("console"), token: TOKEN });
});
afterAll(() => Promise.all([browser?.close(), p?.stop()]));

beforeEach(async () => {
  faults = [];
  page = await browser.newPage();
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => {
    if (request.frame() === page.mainFrame() && !request.url().includes(p.system.url("console")))
      faults.push(request.url());
  });
  await page.exposeFunction("breached", (directive) => faults.push(directive));
  await page.addInitScript(
    `if (window === top) addEventListener("securitypolicyviolation", (event) => breached(event.violatedDirective))`,
  );
});
afterEach(async () => {
  await page.close();
  expect(faults).toEqual([]);
});

const visit = (fragment) => page.goto(`${p.system.url("console")}/#${fragment}`);
const button = (name, within = page) => within.getByRole("button", { name, exact: typeof name === "string" });
const dialog = () => page.getByRole("dialog");
const row = (text) => page.getByRole("row").filter({ hasText: text });
const verdicts = () => page.getByRole("list", { name: "What happened, and why" });
const reads = (locator, text) => eventually(async () => expect(await locator.innerText()).toMatch(text), 30_000);

async function open(fragment, token = TOKEN) {
  await visit(`token=${token}`);
  await page.getByRole("search").waitFor();
  await visit(fragment);
}

async function pay(id, order = {}, event = payment(id)) {
  p.shop.put({ id, site: p.shop.url, ...order });
  await p.deliver(event);
  return event;
}

async function giveReason(reason, confirm) {
  await dialog().getByLabel("Reason").fill(reason);
  await button(confirm, dialog()).click();
}

/** A disabled button stays within the keyboard's reach, and says why. */
async function whyNot(name) {
  expect(await button(name).getAttribute("aria-disabled")).toBe("true");
  await button(name).focus();
  return page.locator(`[id="${await button(name).getAttribute("aria-describedby")}"]:visible`).innerText();
}

test("a link signs in and leaves no token in the URL, and a wrong token is refused", async () => {
  const response = await visit("token=wrong");
  expect(response.headers()["content-security-policy"]).toMatch(/^default-src 'none'(?!.*unsafe)/);
  await reads(page.getByRole("alert"), "not known here");
  await visit(`token=${TOKEN}`);
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  expect(page.url()).toBe(`${p.system.url("console")}/#/`);
  await page.reload();
  await button("Sign out").click();
  await page.getByLabel("Token").waitFor();
  expect(await page.evaluate("JSON.stringify(localStorage)")).not.toContain(TOKEN);
});

test("from an address to its timeline by keyboard, and on to a second copy", async () => {
  const event = await pay("ada");
  await p.reaches("ada", "accepted");
  await p.deliver(event);
  await p.decided(await pay("gone", { state: "canceled" }));
  await open("/");

  await page.keyboard.press("/");
  await page.keyboard.type("Ada@Example.com\n");
  await reads(
    verdicts(),
    /^Sent: receipt for ada to ada@example.com\s+Because stripe reported payment_intent.succeeded.*1 repeat/,
  );
  await reads(page.getByRole("region", { name: "History" }), /Received from stripe.*Admitted.*Attempt 1 accepted/s);
  expect(await whyNot("Retry…")).toMatch("second copy");

  await button("Second copy…").click();
  await button("Send a second copy").click();
  expect(await p.operations("ada")).toHaveLength(1);
  await giveReason("She deleted it", "Send a second copy");
  await reads(verdicts(), /Sent: copy 2 of receipt.*She deleted it/s);
  expect(p.mail("ada")).toHaveLength(2);

  await page.keyboard.press("/");
  await page.keyboard.type("gone\n");
  await reads(verdicts(), /^Not sent: receipt.*the order is canceled/s);
});

test("from a dead letter, through preview and replay, to one email and an audit entry", async () => {
  await pay("broken", { fault: "it has no total" });
  await open("/dead-letters");
  await reads(page.getByRole("link", { name: "Dead letters" }), /1$/);
  await button(/it has no total/).click();
  expect(page.url()).toContain("cause=");

  p.shop.put({ id: "broken", fault: null });
  // With the processor frozen, the job stays open for as long as canceling it takes.
  const processor = p.system.running("processor").child;
  processor.kill("SIGSTOP");
  await button("Replay this cause…").click();
  await reads(dialog(), "Queued");
  await button("Cancel the job").click();
  await reads(dialog(), "Canceled");
  processor.kill("SIGCONT");
  await button("Close").click();

  await button("Replay this cause…").click();
  await reads(dialog(), /Previewed.*1\s+Would send/s);
  expect(await p.operations("broken")).toEqual([]);
  await giveReason("The total is back", "Confirm");
  await reads(dialog(), /Done.*1\s+Queued/s);
  await p.reaches("broken", "accepted");
  await page.keyboard.press("Escape");
  await reads(page.getByRole("main"), "None are left");

  await page.keyboard.type("ga");
  await reads(row("The total is back"), /root\s+Confirm job/);

  await visit("/timeline?q=broken");
  await button("Replay…").click();
  await reads(dialog(), /1\s+Already sent/);
  expect(p.mail("broken")).toHaveLength(1);
});

test("hostile text stays text, and a mail's HTML runs and loads nothing", async () => {
  const event = stripeEvent("payment_intent.succeeded", "hostile", { id: HOSTILE });
  await pay("hostile", { name: HOSTILE }, event);
  await p.reaches("hostile", "accepted");
  await open("/timeline?q=hostile");

  await page.getByLabel("Why you need to look").fill(HOSTILE);
  await button("Show the mail").click();
  await reads(page.getByRole("region", { name: "Email" }), `Receipt hostile for ${HOSTILE}`);
  const mail = page.frameLocator("iframe").frameLocator("iframe");
  await reads(mail.locator("p"), `Hello ${HOSTILE}`);
  expect(await mail.locator("p").evaluate((one) => one.ownerDocument.defaultView.getComputedStyle(one).color)).toBe(
    "rgb(1, 2, 3)",
  );
  await mail.getByRole("link").click();
  expect(await mail.locator("body").innerText()).not.toContain("The script ran");

  await button("Payload…").click();
  await button("Show the payload").click();
  expect(JSON.parse(await dialog().locator("pre").innerText())).toEqual(event);
  expect(await page.locator("#planted").count()).toBe(0);

  for (const view of ["/audit", "/search?view=events", `/timeline?${new URLSearchParams({ q: HOSTILE })}`]) {
    await visit(view);
    await reads(page.getByRole("main"), HOSTILE);
    expect(await page.locator("#planted, main img").count()).toBe(0);
  }
  expect(p.shop.requests.filter(({ path }) => path.includes("remote"))).toEqual([]);
});

test("only the selected failures are retried, and a pause holds them until it ends", async () => {
  p.resend.faults.add("refuse", { when: () => true });
  for (const id of ["chosen", "left"]) await pay(id);
  for (const id of ["chosen", "left"]) await p.reaches(id, "failed");
  p.resend.faults.clear();

  await open("/pauses");
  await button("Pause…", row("receipt")).click();
  await giveReason("Checking the wording", "Pause");
  await button("Resume…").waitFor();
  await visit("/failed");
  await row("chosen").getByRole("checkbox").check();
  await button("Retry…").click();
  await reads(dialog(), /Previewed\s+1 looked at/);
  await button("Confirm").click();
  await reads(dialog(), "Done");
  await visit("/timeline?q=chosen");
  await reads(verdicts(), /^Not sent yet.*paused/s);

  await visit("/pauses");
  await button("Resume…").click();
  await button("Resume").click();
  await p.reaches("chosen", "accepted");
  expect([p.mail("chosen").length, p.mail("left").length]).toEqual([1, 0]);
});

test("one operation is settled, retried, canceled and retried again from its timeline", async () => {
  p.resend.faults.add("error", { when: () => true });
  await pay("doubtful");
  await p.reaches("doubtful", "unknown");
  await api.pause({ kind: "rule", name: "receipt", reason: "So that nothing is repeated" });
  // Once the dispatcher has put off a look at it for longer than its own backoff, it knows of the pause.
  await until(() =>
    p.count("oncepost.attempts where finished_at is not null and check_at between now() + '1.5 s' and now() + '5 s'"),
  );
  p.resend.faults.clear();

  await open("/search?q=doubtful");
  await reads(row("doubtful"), "Unknown");
  await visit("/unknown");
  await button("Settle…").click();
  await reads(dialog(), /Settle receipt for doubtful.*north.*doubtful@example.com/s);
  await visit("/timeline?q=doubtful");
  await reads(verdicts(), /^May have been sent.*never sent again blindly.*paused/s);
  await button("Settle…").click();
  await dialog().getByLabel("It did not go out").check();
  await giveReason("It is not in the provider's log", "Settle");
  await p.reaches("doubtful", "failed");
  for (const [verb, confirm, state] of [
    ["Retry…", "Retry", "pending"],
    ["Cancel…", "Cancel it", "canceled"],
    ["Retry…", "Retry", "pending"],
  ]) {
    await button(verb).click();
    await button(confirm, dialog()).click();
    await p.reaches("doubtful", state);
  }
  await api.resume({ kind: "rule", name: "receipt" });
  await p.reaches("doubtful", "accepted");
  expect(p.mail("doubtful")).toHaveLength(1);
});

test("a dead letter is dismissed, a rule is tried, projections are rebuilt and a person is erased", async () => {
  await p.deliver("not JSON");
  await pay("forgotten");
  await p.reaches("forgotten", "accepted");
  await open("/dead-letters");
  await button("Dismiss…").click();
  await reads(dialog(), /Dismiss unreadable stripe.*north/s);
  await giveReason("A test post", "Dismiss");
  await reads(page.getByRole("main"), "No dead letters");

  await visit("/jobs");
  await button("Try a rule…").click();
  await button("Preview", dialog()).click();
  await reads(dialog(), /Previewed.*Already sent/s);
  await page.keyboard.press("Escape");
  await button("Rebuild…").click();
  await button("Rebuild", dialog()).click();
  await reads(dialog(), "Done");
  await page.keyboard.press("Escape");
  await button("Erase a person…").click();
  await dialog().getByLabel("Address").fill("forgotten@example.com");
  await giveReason("They asked", "Erase");
  await reads(dialog(), "Done");
  expect(await p.operations("forgotten")).toMatchObject([{ state: "accepted", address: null }]);
  expect(p.mail("forgotten")).toHaveLength(1);
});

test("suppressions are added, imported after a preview, removed and exported", async () => {
  await open("/suppressions?tenant=north");
  await button("Add…").click();
  await dialog().getByLabel("Address").fill("added@example.com");
  await button("Suppress").click();
  await row("added@example.com").waitFor();

  await button("Import…").click();
  const buffer = Buffer.from("email\r\none@example.com\r\ntwo@example.com\r\nnonsense\r\n");
  await page.getByLabel("CSV file").setInputFiles({ name: "list.csv", mimeType: "text/csv", buffer });
  await button("Preview").click();
  await reads(dialog(), "1 row could not be read");
  expect((await api.suppressions({})).items).toHaveLength(1);
  await button("Import 2").click();

  await button("Remove…", row("one@example.com")).click();
  await button("Remove").click();
  await button("Export…").click();
  const [download] = await Promise.all([page.waitForEvent("download"), button("Export").click()]);
  const addresses = readFileSync(await download.path(), "utf8").match(/\w+@example.com/g);
  expect(addresses.sort()).toEqual(["added@example.com", "two@example.com"]);
});

test("a viewer is told why an action is closed, and is signed out when revoked", async () => {
  await pay("watched");
  await p.reaches("watched", "accepted");
  const { secret } = await api.createToken({ name: "watcher", role: "viewer", tenant: "north" });
  await open("/timeline?q=watched", secret);
  expect(await whyNot("Second copy…")).toMatch("needs an operator's token");
  await reads(page.getByRole("region", { name: "Email" }), "Viewers see no content");
  await reads(page.getByRole("region", { name: "Email" }), "w***@example.com");
  expect(await page.getByRole("link", { name: "***@" }).count()).toBe(0);
  await api.addSuppression({ tenant: "north", address: "quiet@example.com" });
  await visit("/suppressions");
  await row("q***@example.com").waitFor();
  expect(await page.getByRole("link", { name: "***@" }).count()).toBe(0);
  await api.revokeToken({ name: "watcher" });
  await reads(page.getByRole("alert"), "revoked");
});

test("a tenant's operator sees a pause for every tenant, and cannot end it", async () => {
  await api.pause({ kind: "rule", name: "receipt", reason: "South has not paid" });
  try {
    await open("/pauses", (await api.createToken({ name: "northerner", role: "operator", tenant: "north" })).secret);
    await reads(page.getByRole("region", { name: "Rules" }), /receipt\s+Paused/);
    expect(await whyNot("Resume…")).toMatch("every tenant");
    expect(await page.getByRole("main").innerText()).not.toContain("South");
  } finally {
    await api.resume({ kind: "rule", name: "receipt" });
  }
});

describe("an event that is a dead letter of two rules, behind a page of unreadable ones", () => {
  beforeAll(async () => {
    await pay("twofold", { fault: "it has no lines" });
    await until(() => p.count("oncepost.dead_letters where record_id = 'twofold'"));
    await p.system.query(`
      insert into oncepost.dead_letters (id, tenant, source, event_id, rule, cause)
      select gen_random_uuid(), tenant, source, event_id, 'retired', 'it is old' from oncepost.dead_letters where record_id = 'twofold'`);
    await p.system.query(`
      insert into oncepost.dead_letters (id, tenant, source, cause)
      select gen_random_uuid(), 'north', 'stripe', 'not JSON' from generate_series(1, 50)`);
  });
  afterAll(() => p.system.query("update oncepost.dead_letters set resolved_at = now()"));

  test("is reached by replaying all, but not by replaying the unreadable cause", async () => {
    await open("/dead-letters");
    await row("not JSON").first().waitFor();
    expect(await button("Replay all…").getAttribute("aria-disabled")).not.toBe("true");
    await button(/not JSON/).click();
    expect(await whyNot("Replay this cause…")).toMatch("could not be read");
  });

  test("is replayed only for the selected rule", async () => {
    await open("/dead-letters");
    await button("Older").click();
    await row("it is old").getByRole("checkbox").check();
    await button("Replay selected…").click();
    await reads(dialog(), "Previewed");
    expect(await dialog().innerText()).not.toContain("it has no lines");
  });

  test("is not replayed from a list of what its rule has decided", async () => {
    await p.decided(await pay("listed"));
    await open("/search?view=events&rule=receipt");
    await button("Replay all that match…").click();
    await reads(dialog(), "Previewed");
    expect(await dialog().innerText()).toContain("Already");
    expect(await dialog().innerText()).not.toContain("it has no lines");
  });
});

test("a backfill can be for all tenants, as a shared source needs", async () => {
  await open("/jobs");
  await button("Backfill…").click();
  const [request] = await Promise.all([page.waitForRequest(/backfill/), button("Preview", dialog()).click()]);
  expect(request.postDataJSON()).toEqual({ source: expect.any(String) });
});

test("every page loads and fits a narrow screen, and the console says when it has lost touch", async () => {
  await page.setViewportSize({ width: 360, height: 740 });
  await open("/");
  const links = await page.locator("nav a").evaluateAll((all) => all.map(({ hash }) => hash.slice(1)));
  expect(links.length).toBeGreaterThan(10);
  for (const link of [...links, "/timeline?q=hostile"]) {
    await visit("/nowhere");
    await reads(page.getByRole("main"), "no such page");
    await visit(link);
    await until(async () => !/no such page|Loading…/.test(await page.getByRole("main").innerText()));
    expect(await page.getByRole("main").innerText()).not.toContain("could not be loaded");
    expect([link, await page.evaluate("document.documentElement.scrollWidth")]).toEqual([link, 360]);
  }
  await visit("/search?state=lost");
  await reads(page.getByRole("main"), "The filters are not valid. state:");

  await page.context().setOffline(true);
  await reads(page.getByRole("alert"), "Lost touch");
  await page.context().setOffline(false);
  await page.getByRole("alert").waitFor({ state: "detached" });
});
