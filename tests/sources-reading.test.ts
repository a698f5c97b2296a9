// What each source makes of bodies shaped as its provider sends them.
import { signDelivery, sources } from "oncepost";
import { z } from "zod";
import { delivery, eventIn, eventsIn, verdict } from "./support/deliveries.js";
import { PUBLIC_URL } from "./support/providers.js";

const FORM = { "content-type": "application/x-www-form-urlencoded" };
const ISO = "2027-01-01T12:00:00.000Z";
const TIME = Date.parse(ISO);

describe("identity, type, time, resource and version", () => {
  test.each([
    {
      name: "Stripe snapshot",
      source: sources.stripe(),
      body: {
        id: "evt_1",
        type: "charge.refunded",
        created: TIME / 1000,
        api_version: "v",
        data: { object: { id: "ch_1" } },
      },
      event: { id: "evt_1", type: "charge.refunded", time: TIME, resource: "ch_1", version: "v" },
    },
    {
      name: "Stripe thin, about nothing",
      source: sources.stripe(),
      body: { id: "evt_1", type: "v2.core.event_destination.ping", created: ISO, related_object: null },
      event: { id: "evt_1", time: TIME, resource: "evt_1", version: undefined },
    },
    {
      name: "Resend draft",
      source: sources.resend(),
      headers: { "svix-id": "msg_1" },
      body: {
        type: "inbox.draft.sent",
        created_at: ISO,
        data: { thread_id: "t", draft_id: "d", created_at: "2020-01-01" },
      },
      event: { id: "msg_1", time: TIME, resource: "d", feedback: undefined },
    },
    {
      name: "Resend inbound mail",
      source: sources.resend(),
      headers: { "webhook-id": "msg_1" },
      body: { type: "email.received", data: { email_id: "e" } },
      event: { id: "msg_1", resource: "e", time: undefined, feedback: undefined },
    },
    {
      name: "GitHub, as a form",
      source: sources.github(),
      headers: { ...FORM, "x-github-delivery": "d", "x-github-event": "issues" },
      body: `payload=${encodeURIComponent('{"action":"opened","repository":null,"organization":{"id":7},"t":"a+b ë"}')}`,
      event: { id: "d", type: "issues.opened", resource: "7", json: { t: "a+b ë" } },
    },
    {
      name: "Shopify, with an id past 2^53",
      source: sources.shopify(),
      headers: { "x-shopify-webhook-id": "w", "x-shopify-topic": "orders/paid", "x-shopify-api-version": "2026-07" },
      body: '{"id":820982911946154508}',
      event: { id: "w", type: "orders/paid", resource: "820982911946154508", version: "2026-07" },
    },
    {
      name: "Slack event",
      source: sources.slack(),
      body: {
        event_id: "Ev",
        event_time: TIME / 1000,
        team_id: "T",
        event: { type: "message", subtype: "x", channel: "C" },
      },
      event: { id: "Ev", type: "message.x", time: TIME, resource: "T/C" },
    },
    {
      name: "Slack command",
      source: sources.slack(),
      headers: FORM,
      body: "team_id=T&channel_id=C&command=%2Frefund&text=1001&trigger_id=1.2",
      event: { id: "1.2", type: "/refund", resource: "T/C", json: { text: "1001" } },
    },
    {
      name: "Twilio, by GET",
      source: sources.twilio({ url: PUBLIC_URL }),
      url: "/hooks/a/b?CallSid=CA1&CallStatus=completed&Timestamp=Fri%2C+01+Jan+2027+12%3A00%3A00+%2B0000",
      body: "",
      event: { id: expect.stringMatching(/^sha256:/), type: "call.completed", time: TIME, resource: "CA1" },
    },
    {
      name: "Paddle",
      source: sources.paddle(),
      body: {
        event_id: "e",
        notification_id: "n",
        event_type: "t",
        occurred_at: "2027-01-01T12:00:00.000123Z",
        data: { id: "r" },
      },
      event: { id: "e", type: "t", time: TIME, resource: "r" },
    },
    {
      name: "Mailgun, whose ids repeat from day to day",
      source: sources.mailgun(),
      body: { signature: {}, "event-data": { id: "a", event: "opened", timestamp: TIME / 1000 + 0.25 } },
      event: { id: "2027-01-01/a", type: "opened", time: TIME + 250 },
    },
    {
      name: "Postmark inbound mail",
      source: sources.postmark(),
      body: { MessageID: "m", From: "ada@example.com" },
      event: { id: "m", type: "Inbound", feedback: undefined },
    },
    {
      name: "Moosewave dashboard",
      source: sources.moosewave(),
      body: { idempotency_key: "k", event_type: "campaign.sent", delivered_at: ISO, body: { id: "c" } },
      event: { id: "k", type: "campaign.sent", time: undefined, resource: "c", feedback: undefined },
    },
    {
      name: "SES at set-up",
      source: sources.ses(),
      body: { Type: "Notification", MessageId: "m", Timestamp: ISO, Message: "Successfully validated SNS topic." },
      event: { id: "m", type: "Notification", time: TIME, feedback: [] },
    },
    {
      name: "CloudEvents binary, with encoded headers and bytes for data",
      source: sources.cloudEvents(),
      headers: {
        "content-type": "image/png",
        "ce-specversion": "1.0",
        "ce-id": "%2520",
        "ce-source": "/s",
        "ce-type": "t",
        "ce-subject": '"Zo%C3%AB \\"100%\\""',
      },
      body: Buffer.from([0xff, 0]),
      event: { id: "/s %20", resource: 'Zoë "100%"', version: "1.0", json: { data_base64: "/wA=" } },
    },
  ])("$name", ({ source, body, event, headers = {}, url = "/" }) => {
    expect(eventIn(source, body, { headers, url })).toMatchObject(event);
  });

  test.each([
    ["2027-01-01T12:00:00", TIME],
    [TIME, TIME],
    [1e300, undefined],
    [-5, undefined],
    ["01/02/2027", undefined],
    ["draft 1", undefined],
    ["+275760-09-13T00:00:00Z", undefined],
    ["0001-01-01T00:00:00Z", undefined],
    [{}, undefined],
  ])("the time %j is %j", (created, time) => {
    expect(eventIn(sources.stripe(), { id: "e", created }).time).toBe(time);
  });
});

describe("bodies", () => {
  const json = '{"id":"é","type":"t"}';

  test.each([
    ["a byte order mark", Buffer.from(`\ufeff${json}`), "application/json"],
    ["Latin-1", Buffer.from(json, "latin1"), 'application/json; Charset="ISO-8859-1"'],
    ["UTF-16", Buffer.from(`\ufeff${json}`, "utf16le"), "application/json;charset=utf-16"],
  ])("%s gives the clean event, and the original is kept", (_, body, type) => {
    const { events, original } = sources.stripe().read(delivery(body, { headers: { "content-type": type } }));
    expect(events).toMatchObject([{ id: "é", payload: Buffer.from(json) }]);
    expect(original).toBe(body);
  });

  test.each(["application/json; charset=iso-8859-1", "text/plain", FORM["content-type"]])(
    "UTF-8 JSON sent as %s",
    (type) => {
      const given = delivery(` ${json}\n`, { headers: { "content-type": type } });
      expect(sources.stripe().read(given)).toMatchObject({
        events: [{ id: "é", payload: given.body }],
        original: undefined,
      });
    },
  );

  test.each([
    ["", "the body is not valid JSON: it is empty"],
    ['{"email": ada@example.com}', "the body is not valid JSON"],
    ['{"a":1,}', "the body is not valid JSON at position 7"],
    [Buffer.from(json, "latin1"), "the body is not utf-8 text"],
    ["null", "the event has neither an id nor a type"],
    [`{"id":"${"é".repeat(513)}"}`, "the event id is longer than 1024 bytes"],
    [`{"id":"a","b":${"[".repeat(200)}${"]".repeat(200)}}`, "the JSON is nested more than 128 levels deep"],
  ])("unreadable bytes are kept with their cause (%#)", (body, cause) => {
    expect(sources.stripe().read(delivery(body)).events).toEqual([{ cause, payload: Buffer.from(body) }]);
  });

  test("a batch keeps its good events, whatever is among them", () => {
    const open = { event: "open", email: "ada@example.com" };
    const batch = [{ ...open, sg_event_id: "a" }, null, open, { ...open, timestamp: 1 }, open];
    const { events } = sources.sendgrid().read(delivery(batch));
    const [first, broken, one, other, again] = events.map((event) => ("cause" in event ? event.cause : event.id));
    expect([first, broken, again]).toEqual(["a", "the event has neither an id nor a type", one]);
    expect(other).not.toBe(one);
    expect(eventsIn(sources.cloudEvents(), [])).toEqual([]);
    expect(() => eventsIn(sources.sendgrid(), Array(10_001).fill(open))).toThrow("more than 10000 events");
  });

  test("Slack's legacy token and the SNS unsubscribe link are not stored", () => {
    const token = "XXYYZZ0123456789abcdefgh";
    const slack = sources.slack().read(delivery({ token, event_id: "e" }));
    const sns = sources
      .ses()
      .read(delivery({ MessageId: "m", Message: "{}", UnsubscribeURL: `https://sns.example/${token}` }));
    expect(slack.events[0]!.payload.toString()).toBe('{"token":"concealed","event_id":"e"}');
    expect(sns.original!.toString()).toBe('{"MessageId":"m","Message":"{}","UnsubscribeURL":"concealed"}');
  });
});

describe("options", () => {
  const body = {
    id: "e",
    type: "t",
    data: { object: { id: "pi", email: "a@b.example", order: 7, lines: [{ sku: 1n << 60n, x: 1 }] } },
  };

  test("the resource can be overridden, and the default stands where that gives nothing", () => {
    const resourceBy = (options: Parameters<typeof sources.stripe>[0]) =>
      eventIn(sources.stripe(options), body).resource;
    expect(resourceBy({ resource: "data.object.order" })).toBe("7");
    expect(resourceBy({ resource: (event) => `order/${event.data.object.order}` })).toBe("order/7");
    expect(resourceBy({ resource: (event) => event.data.absent.order })).toBe("pi");
  });

  test("keep stores only the named fields, and no original", () => {
    const source = sources.stripe({
      keep: ["data.object.order", "data.object.lines.sku", "data.object.email.x", "none"],
    });
    const { events, original } = source.read(delivery(body));
    expect(events).toMatchObject([{ id: "e", resource: "pi" }]);
    expect(`${events[0]!.payload}`).toBe(
      '{"data":{"object":{"order":7,"lines":[{"sku":1152921504606846976}],"email":null}}}',
    );
    expect(original).toBeUndefined();
  });

  test("a schema gives its output, or names the field", () => {
    const source = sources.stripe({ schema: z.object({ data: z.object({ n: z.coerce.number() }) }) });
    expect(source.check({ data: { n: "1" } })).toEqual({ data: { n: 1 } });
    expect(() => source.check({ data: { n: "x" } })).toThrow("does not fit the source's schema at data.n");
  });

  test.each([
    [{ header: "s", signed: "{timestamp}" }, "must contain {body}"],
    [{ header: "s", timestamp: { header: "t" } }, "must contain {timestamp}"],
    [{ header: "s", signed: "{ts}.{body}" }, "has {ts}, but no option says where"],
    [{ header: "s", digest: "sha-two" }, "is not a digest"],
    [{ header: "s", shared: true }, "must say which field names the account"],
    [{ header: "s", secrets: "x" }, 'and no "secrets"'],
    [{ header: "s", secret: undefined }, "is undefined"],
  ])("the hmac source refuses %j", (options, message) => {
    expect(() => sources.hmac(options)).toThrow(message);
  });

  test("the events of a batch stay apart when the only id is the delivery's", () => {
    const source = sources.hmac({ header: "s", idHeader: "Delivery", signed: "{id}.{body}" });
    const events = eventsIn(source, [{ type: "a" }, { type: "a" }], { headers: { delivery: "d" } });
    expect(events.map(({ id }) => id)).toEqual(["d", "d#1"]);
  });

  test("the hmac source splits a batch at a path", () => {
    const source = sources.hmac({ header: "s", batch: "result.events", type: "kind" });
    const events = eventsIn(source, {
      result: {
        events: [
          { id: 1, kind: "a" },
          { id: 2, kind: "b" },
        ],
      },
    });
    expect(events.map(({ id, type, fingerprint }) => [id, type, fingerprint])).toEqual([
      ["1", "a", undefined],
      ["2", "b", undefined],
    ]);
  });
});

describe("fingerprints", () => {
  test("Shopify's keeps one body under two topics apart", () => {
    const under = (topic: string, id: string) =>
      eventIn(sources.shopify(), { id: 1 }, { headers: { "x-shopify-topic": topic, "x-shopify-webhook-id": id } })
        .fingerprint;
    expect(under("orders/paid", "1")).toBe(under("orders/paid", "2"));
    expect(under("orders/paid", "1")).not.toBe(under("orders/updated", "2"));
  });

  test("Mailgun's binds a token to one event, wherever its digits are split", () => {
    const under = (timestamp: string, token: string, id: string) =>
      eventIn(sources.mailgun(), { signature: { timestamp, token }, "event-data": { id } }).fingerprint;
    expect(under("1700000000", "5ab", "a")).toBe(under("170000000", "05ab", "b"));
    expect(under("1700000000", "5ab", "a")).not.toBe(under("1700000000", "6ab", "a"));
  });

  test("Twilio's is the same for every request that shares a signature", async () => {
    const source = sources.twilio({ secret: "key", url: PUBLIC_URL });
    const signed = signDelivery(source, { url: "/hooks/a/b?x=1", body: "A=1&MessageStatus=sent&To=2" });
    const recut = { ...signed, url: "/hooks/a/b?x=1A1", body: "T=o2&MessageStatus=sent" };
    expect(await verdict(source, recut)).toBe("verified");
    expect(eventIn(source, recut.body, recut).fingerprint).toBe(eventIn(source, signed.body, signed).fingerprint);
  });
});
