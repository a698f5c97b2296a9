// The suite that every source must pass, through the built ingress and processor.
import { randomUUID } from "node:crypto";
import { signDelivery, sources } from "oncepost";
import { post, startIngress, type Ingress } from "./support/ingress.js";
import { PROVIDERS } from "./support/providers.js";
import { eventually } from "./support/until.js";

const DAY_MS = 86_400_000;
const TENANTS = {
  acme: {
    accounts: {
      connect: "acct_acme",
      app: "acme.myshopify.com",
      "trusting-app": "acme.myshopify.com",
      mail: "@acme.example",
    },
  },
  bolt: {
    accounts: { connect: "acct_bolt", app: "548380009", "trusting-app": "bolt.myshopify.com" },
    secrets: { mail: "whsec_Ym9sdA==" },
  },
  broken: { accounts: { connect: "acct_broken" }, secrets: { private: "" } },
};

let ingress: Ingress;
beforeAll(async () => void (ingress = await startIngress(TENANTS)));
afterAll(() => ingress.stop());

const query = (text: string, ...values: unknown[]) => ingress.system.query(text, ...values);
const stored = (tenant: string, source: string) =>
  query(
    `select type, secret, is_feedback,
       (select count(*)::int from oncepost.duplicates where event_id = e.id) as duplicates,
       (select count(*)::int from oncepost.decisions where event_id = e.id and outcome = 'admitted') as effects
     from oncepost.events e where tenant = $1 and source = $2 order by received_at`,
    tenant,
    source,
  );

describe.each(Object.entries(PROVIDERS))("%s", (name, provider) => {
  test.concurrent("a valid delivery is one event, however often it comes, and no forged one is any", async () => {
    const valid = ingress.sign(name);
    const other = ingress.sign(name, { type: "other" });
    const forgeries = {
      "another secret": [ingress.sign(name, { secret: provider.keys().signing }), "mismatch"],
      "no signature": [{ ...valid, headers: {}, body: "{}" }, "unsigned"],
      altered: [name === "ses" ? altered(valid) : { ...valid, body: other.body }, "mismatch"],
      stale: [ingress.sign(name, { time: Date.now() - 2 * DAY_MS }), "stale"],
      early: [ingress.sign(name, { time: Date.now() + 2 * DAY_MS }), "stale"],
    } as const;
    for (const [forgery, [signed, cause]] of Object.entries(forgeries)) {
      if ((cause === "stale" && !provider.timed) || (forgery === "altered" && provider.bodyUnsigned)) continue;
      const expected = name === "custom" ? "mismatch" : cause;
      expect({ forgery, ...(await post(signed)) }).toMatchObject({ forgery, status: 401, cause: expected });
    }

    const underNewId = { ...valid, headers: { ...valid.headers, [provider.unsignedId ?? "x-other"]: randomUUID() } };
    const answers = await Promise.all([valid, valid, underNewId].map(post));
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 200]);
    const { type, feedback = false } = provider;
    await eventually(async () =>
      expect(await stored("shop", name)).toEqual([
        { type, secret: "first", is_feedback: feedback, duplicates: 2, effects: feedback ? 0 : 1 },
      ]),
    );
  });
});

function altered(signed: ReturnType<Ingress["sign"]>) {
  return { ...signed, body: signed.body.toString().replace("ada@", "eve@") };
}

test("every source's secret rotates without a restart, and each event says which one verified it", async () => {
  await Promise.all(
    Object.entries(PROVIDERS).map(async ([name, provider]) => {
      const [first, second] = [provider.keys(), provider.keys()];
      const status = async (secret: string) => (await post(ingress.sign(name, { secret }, "rotating"))).status;
      ingress.write(`${name}.rotating`, `${second.secret} name=second\n${first.secret} name=first until=2999-01-01`);
      await eventually(async () => expect(await status(second.signing)).toBe(200));
      expect(await status(first.signing)).toBe(200);
      await eventually(async () =>
        expect((await stored("rotating", name)).map(({ secret }) => secret)).toEqual(["second", "first"]),
      );

      ingress.write(`${name}.rotating`, `${second.secret} name=second\n${first.secret} name=first until=2020-01-01`);
      await eventually(async () => expect(await status(first.signing)).toBe(401));
      expect(await status(second.signing)).toBe(200);
      expect(ingress.system.logs()).not.toContain(first.secret);
    }),
  );
});

test("while a secret cannot be read, the answer is 503 and not 401", async () => {
  ingress.write("paddle.rotating", "");
  await eventually(async () =>
    expect(await post(ingress.sign("paddle", {}, "rotating"))).toMatchObject({ status: 503, cause: "cannot-verify" }),
  );
});

describe("handshakes", () => {
  test("Slack's challenge is answered only when it is signed", async () => {
    const signed = ingress.sign("slack", { body: { type: "url_verification", challenge: "3eZbrw" } });
    expect(await post(signed)).toMatchObject({ status: 200, challenge: "3eZbrw" });
    expect(await post({ ...signed, headers: {} })).toMatchObject({ status: 401 });
    expect(await post({ ...signed, headers: {}, body: "ssl_check=1&token=x" })).toMatchObject({
      status: 200,
      text: "",
    });
  });

  test("an SNS subscription is confirmed at Amazon's host", async () => {
    const SubscribeURL = "https://sns.eu-west-1.amazonaws.com/?Action=ConfirmSubscription&Token=t";
    const body = { Type: "SubscriptionConfirmation", Message: "Visit it.", Token: "t", SubscribeURL };
    expect(await post(ingress.sign("ses", { body }))).toMatchObject({ status: 200, text: "Subscribed." });
    expect(ingress.amazonRequests.filter((url) => !url.endsWith(".pem"))).toEqual([SubscribeURL]);
  });

  test("CloudEvents and Standard Webhooks get their headers, and Twilio its TwiML", async () => {
    const ask = async (source: string, method: string, headers: Record<string, string>) =>
      Object.fromEntries((await post({ url: `${ingress.url}/hooks/shop/${source}`, method, headers })).headers);
    expect(await ask("cloudevents", "OPTIONS", { "WebHook-Request-Origin": "events.example" })).toMatchObject({
      "webhook-allowed-origin": "events.example",
    });
    expect(await ask("standard", "POST", { "webhook-challenge": "c" })).toMatchObject({
      "webhook-challenge-response": expect.stringMatching(/^v1,/),
    });
    expect(await post(ingress.sign("twilio"))).toMatchObject({ status: 200, text: "<Response/>" });
  });
});

describe("tenants", () => {
  const to = (path: string, secret: string, body?: unknown) =>
    post(signDelivery(sources.stripe(), { url: `${ingress.url}/hooks/${path}`, secret, body }));

  test("one that was just created is served at once, with its own secret only", async () => {
    ingress.write("tenants.json", JSON.stringify({ ...TENANTS, "née 1": { secrets: { private: "mine" } } }));
    const { delivery } = await to("n%C3%A9e%201/private", "mine");
    expect(await ingress.eventsOf(delivery)).toMatchObject([{ tenant: "née 1" }]);
    expect(await to("n%C3%A9e%201/private", ingress.keys.stripe!.signing)).toMatchObject({ status: 401 });
  });

  test.each([
    ["nobody/stripe", 404, "unknown-tenant"],
    ["__proto__/stripe", 404, "unknown-tenant"],
    ["%E0%00/stripe", 404, "unknown-tenant"],
    ["stripe", 404, "unknown-tenant"],
    ["shop/constructor", 404, "unknown-source"],
    ["shop/private", 404, "unknown-source"],
    ["acme/connect", 404, "unknown-source"],
    ["unreachable/stripe", 503, "tenant-unavailable"],
    ["broken/stripe", 503, "tenant-unavailable"],
  ])("/hooks/%s is answered %d", async (path, status, cause) => {
    expect(await to(path, "connect")).toMatchObject({ status, cause });
  });

  test("Stripe Connect's events go to the tenant of their account", async () => {
    const from = (account?: string) => to("connect", "connect", { id: "evt_1", type: "t", account });
    expect(await ingress.eventsOf((await from("acct_acme")).delivery)).toMatchObject([{ tenant: "acme" }]);
    expect(await ingress.eventsOf((await from("acct_bolt")).delivery)).toMatchObject([{ tenant: "bolt" }]);
    expect(await from("acct_broken")).toMatchObject({ status: 503 });
    expect(await from()).toMatchObject({ status: 200, cause: "the event names no account" });
    const { delivery } = await from("acct_stranger");
    expect(await ingress.deadLetterOf(delivery)).toMatchObject({
      tenant: "",
      cause: "no tenant has the event's account",
    });
  });

  test("a Shopify app's shop comes from the body, and a trusted header cannot spend a body twice", async () => {
    const from = (source: string, shop: string, body?: unknown) => {
      const headers = { "X-Shopify-Shop-Domain": `${shop}.myshopify.com` };
      return post(
        signDelivery(sources.shopify(), { url: `${ingress.url}/hooks/${source}`, secret: "app", headers, body }),
      );
    };
    expect(await ingress.eventsOf((await from("app", "acme")).delivery)).toMatchObject([{ tenant: "bolt" }]);
    expect(await from("app", "acme", { id: 1 })).toMatchObject({ cause: "the event names no account" });

    await ingress.eventsOf((await from("trusting-app", "acme", { id: 1 })).delivery);
    await from("trusting-app", "bolt", { id: 1 });
    await eventually(async () => expect(await stored("acme", "trusting-app")).toMatchObject([{ duplicates: 1 }]));
    expect(await stored("bolt", "trusting-app")).toEqual([]);
  });

  test("a shared mail account's feedback has no tenant, and its inbound mail has its mailbox's", async () => {
    const from = async (path: string, secret: string, type: string) => {
      const body = { type, data: { email_id: randomUUID(), to: ["Help <Help@ACME.example>"] } };
      const { delivery } = await post(
        signDelivery(sources.resend(), { url: `${ingress.url}/hooks/${path}`, secret, body }),
      );
      return (await ingress.eventsOf(delivery))[0].tenant;
    };
    expect(await from("mail", "whsec_bWFpbA==", "email.delivered")).toBe("");
    expect(await from("mail", "whsec_bWFpbA==", "email.received")).toBe("acme");
    expect(await from("bolt/mail", "whsec_Ym9sdA==", "email.received")).toBe("bolt");
  });
});

describe("oncepost trigger", () => {
  const trigger = (...args: string[]) => ingress.system.cli(["trigger", ...args, "--url", ingress.url]);
  const eventOf = async (stdout: string) => (await ingress.eventsOf(/"delivery":"(.*?)"/.exec(stdout)![1]!))[0];

  test.concurrent("posts a sample with changes", async () => {
    const changes = ["--set", "account=acct_acme", "--set", "data.object.amount:=9007199254740993"];
    const { code, stdout } = await trigger("connect", "charge.refunded", "--id", "evt_t", ...changes);
    expect([code, stdout]).toEqual([0, expect.stringContaining("charge.refunded  id evt_t  resource charge_sample")]);
    const event = await eventOf(stdout);
    expect([event.tenant, `${event.payload}`]).toEqual(["acme", expect.stringContaining('"amount":9007199254740993')]);
  });

  test.concurrent("posts a file's own bytes, signed with a private key", async () => {
    const content = '[{ "sg_event_id": "t", "event": "open" }]\r\n';
    const files = [
      "--file",
      ingress.write("body", content),
      "--key",
      ingress.write("key", ingress.keys.sendgrid!.signing),
    ];
    const { stdout } = await trigger("sendgrid", "open", "--tenant", "shop", ...files);
    expect(`${(await eventOf(stdout)).original}`).toBe(content);
  });

  test.concurrent.each([
    [["stirpe", "t"], 'There is no source "stirpe"'],
    [["stripe", "t"], "Say which tenant with --tenant"],
    [["sendgrid", "t", "-t", "shop"], "signs with a private key"],
  ])("explains what is wrong with %j", async (args, message) => {
    expect(await trigger(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  });
});
