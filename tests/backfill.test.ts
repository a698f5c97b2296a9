import { checkConfig } from "@oncepost/core/config/check";
import { startGithubArchive, startResendArchive, startStripeArchive } from "@oncepost/infra/fakes/archives";
import { startResend } from "@oncepost/infra/fakes/resend";
import { archives, signDelivery, sources } from "oncepost";
import { HARD, operate, TOKEN } from "./support/feedback.js";
import { stripeEvent } from "./support/pipeline.js";
import { System } from "./support/system.js";
import { eventually, until } from "./support/until.js";

const HOUR = 3_600_000;
const START = Date.now() - 2 * HOUR;
let system, stripe, github, resendArchive, resend, api, cli, finished;

beforeAll(async () => {
  [stripe, github, resendArchive, resend] = await Promise.all([
    startStripeArchive(),
    startGithubArchive(),
    startResendArchive(),
    startResend(),
  ]);
  // North's key is refused, and its list comes first.
  stripe.events.set("watched_south", [paid("before-the-schedule", Date.now() - 60_000)]);
  system = await System.create("tests/configs/backfill.config.ts", {
    STRIPE_URL: stripe.url,
    GITHUB_URL: github.url,
    RESEND_ARCHIVE_URL: resendArchive.url,
    RESEND_BASE_URL: resend.url,
    RULE_START: String(START),
    ONCEPOST_ROOT_TOKEN: TOKEN,
  });
  await system.start("start");
  ({ api, cli, finished } = operate(system));
});
afterAll(async () => {
  await system.stop();
  await Promise.all([stripe, github, resendArchive, resend].map((fake) => fake.close()));
});

function paid(order, time = Date.now() - HOUR, account = undefined) {
  const payload = stripeEvent("paid", order, { created: Math.floor(time / 1000) });
  return { id: payload.id, type: "paid", time, payload, account };
}

async function deliver(path, { payload }) {
  const url = `${system.url("ingress")}/hooks/${path}`;
  const signed = signDelivery(sources.stripe(), { secret: `whsec_${path.split("/")[0]}`, body: payload, url });
  await until(async () => (await fetch(signed.url, signed)).status === 200);
}

const mail = (order) => resend.mailTo(`${order}@example.com`);
const counts = ({ tally }) => Object.fromEntries(tally.map(({ outcome, count }) => [outcome, count]));
const preview = (input) => api.backfill(input).then(finished);
const confirm = ({ id }) => api.confirmJob({ id }).then(finished);
const stored = (source) => system.query("select * from oncepost.events where source = $1 order by occurred_at", source);

test.concurrent("Stripe: previews, then recovers across pages, and a late webhook sends nothing more", async () => {
  const events = Array.from({ length: 230 }, (_, n) => paid(`s${n}`, Date.now() - HOUR + 250 * n));
  stripe.events.set("sk_north", [paid("ancient", Date.now() - 100 * HOUR), ...events]);
  for (const event of events.slice(0, 5)) await deliver("north/stripe", event);
  await eventually(async () => expect(await stored("stripe")).toHaveLength(5));

  const previewed = await preview({ source: "stripe", tenant: "north" });
  expect(counts(previewed)).toEqual({ "would recover": 225, "already stored": 5 });
  expect(await stored("stripe")).toHaveLength(5);

  // One request is limited, and one fails, which makes the job resume from its last step.
  const faults = [undefined, { status: 429, headers: { "retry-after": "0" } }, { status: 500 }];
  stripe.onRequest = ({ headers }) => (headers.authorization === "Bearer sk_north" ? faults.shift() : undefined);
  expect(counts(await confirm(previewed))).toEqual({ recovered: 225, "already stored": 5 });
  expect(faults).toEqual([]);
  await deliver("north/stripe", events[100]);
  await until(async () => (await system.query("select from oncepost.duplicates where origin = 'webhook'")).length > 0);
  await eventually(() => expect(events.map((_, n) => mail(`s${n}`).length)).toEqual(Array(230).fill(1)));
  expect(mail("ancient")).toEqual([]);
  expect((await stored("stripe")).filter(({ origin }) => origin === "backfill")).toHaveLength(225);
});

test.concurrent("Stripe Connect: each account's events go to its tenant", async () => {
  stripe.events.set("platform", [paid("cn", undefined, "acct_north"), paid("cs", undefined, "acct_south")]);
  await confirm(await preview({ source: "connect", tenant: "south" }));
  await eventually(async () => expect(await stored("connect")).toMatchObject([{ tenant: "south", resource: "pi_cs" }]));
  expect(counts(await preview({ source: "connect" }))).toEqual({ "would recover": 1, "already stored": 1 });
});

test.concurrent("GitHub: never reaches before a rule's start unasked, and sends nothing from before it", async () => {
  const issue = (login, time, more = {}) => {
    const payload = { action: "opened", sender: { login }, repository: { id: login } };
    return { id: `guid-${login}`, type: "issues.opened", time, payload, ...more };
  };
  const pushes = Array.from({ length: 110 }, (_, n) => ({
    id: `push${n}`,
    type: "push",
    time: START + HOUR,
    payload: { n },
  }));
  github.events.set("token", [
    issue("old", START - HOUR),
    issue("new", START + 1000),
    ...pushes,
    issue("old", START + HOUR, { redelivery: true }),
  ]);

  expect(await cli("backfill", "github")).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/1 +would recover +issues.opened, which may send mail by thanks/),
  });
  expect((await cli("backfill", "github", "--yes")).code).toBe(0);
  await eventually(async () => expect(await stored("github")).toHaveLength(111));
  await eventually(() => expect(mail("new")).toHaveLength(1));

  const asked = await preview({ source: "github", since: new Date(START - 2 * HOUR).toISOString() });
  expect(asked.tally).toContainEqual(
    expect.objectContaining({ count: 1, reason: expect.stringContaining("before its rule's start") }),
  );
  await confirm(asked);
  const decided =
    "select reason from oncepost.decisions d join oncepost.events e on e.id = event_id where provider_id = 'guid-old'";
  await eventually(async () =>
    expect(await system.query(decided)).toEqual([{ reason: "it happened before the rule's start" }]),
  );
  expect(mail("old")).toEqual([]);
});

test.concurrent(
  "Resend: a bounce whose retries ran out is recovered, and suppresses for the mail's tenant",
  async () => {
    await deliver("south/watched", paid("gone"));
    const { id, operationId } = await until(() => mail("gone")[0]);
    const time = Date.now() - 1000;
    const data = { email_id: id, to: ["gone@example.com"], tags: { op_id: operationId }, bounce: HARD };
    const payload = { type: "email.bounced", created_at: new Date(time).toISOString(), data };
    resendArchive.events.set("re_reader", [{ id: "msg_lost", type: "email.bounced", time, payload }]);
    await expect(api.backfill({ source: "resend", tenant: "north" })).rejects.toThrow("every tenant's events");
    await confirm(await preview({ source: "resend" }));
    await eventually(async () =>
      expect((await api.suppressions({})).items).toMatchObject([{ tenant: "south", address: "gone@example.com" }]),
    );
    expect(counts(await preview({ source: "resend" }))).toEqual({ "already stored": 1 });

    // Inbound mail goes to the tenant that it was sent to.
    const inbound = { type: "email.received", data: { email_id: "in_1", to: ["help@south.example"] } };
    resendArchive.events.set("re_reader", [{ id: "msg_inbound", type: "email.received", time, payload: inbound }]);
    await confirm(await preview({ source: "resend" }));
    await eventually(async () =>
      expect(await stored("resend")).toContainEqual(
        expect.objectContaining({ provider_id: "msg_inbound", tenant: "south" }),
      ),
    );
  },
);

test.concurrent("the schedule recovers what comes after it began, though another tenant's key is refused", async () => {
  await until(() => stripe.requests.some(({ headers }) => headers.authorization === "Bearer watched_south"));
  stripe.events.get("watched_south").push(paid("missed", Date.now() + 1000));
  await until(() => mail("missed").length === 1);
  expect(mail("before-the-schedule")).toEqual([]);
  await eventually(async () => {
    const [job] = (await api.jobs({ kind: "scheduled backfill" })).items;
    expect(job.error).toMatch(/^watched of north: Stripe answered 401/);
  });
});

test.concurrent("a refused key or an unknown source is named", async () => {
  expect(await preview({ source: "stripe", tenant: "south" })).toMatchObject({
    state: "failed",
    error: expect.stringContaining("Stripe answered 401"),
  });
  await expect(api.backfill({ source: "strype" })).rejects.toThrow("It has one for: stripe, watched");
});

test.each([
  [{ stripe: archives.stripe({ apiKey: "sk" }) }, "one tenant would get another's"],
  [{ stripe: archives.resend({ apiKey: "re", webhookId: "w" }) }, "but the source is stripe"],
  [{ other: archives.stripe({ apiKey: "sk" }) }, "which is not a source"],
])("a config's mistake is refused: %#", (backfill, words) => {
  const config = {
    sources: { stripe: sources.stripe() },
    tenants: { a: {}, b: {} },
    rules: [],
    backfill,
  };
  expect(() => checkConfig(config, "/")).toThrow(words);
});
