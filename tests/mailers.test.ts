import { eraseFromRequest, showRequest } from "@oncepost/core/effects/frozen";
import { readMailbox } from "@oncepost/core/effects/mailbox";
import { startMailblastr } from "@oncepost/infra/fakes/mailblastr";
import { startMailgun } from "@oncepost/infra/fakes/mailgun";
import { startPostmark } from "@oncepost/infra/fakes/postmark";
import { startResend } from "@oncepost/infra/fakes/resend";
import { startSendgrid } from "@oncepost/infra/fakes/sendgrid";
import { startSes } from "@oncepost/infra/fakes/ses";
import { startSmtp } from "@oncepost/infra/fakes/smtp";
import { mailers } from "oncepost";
import { prepare, sampleMail, soon } from "./support/effects.js";
import { until } from "./support/until.js";

const KEY = "key-that-must-stay-secret";
const api =
  (make, extra = {}) =>
  (fake, apiKey) =>
    make({ apiKey, baseUrl: fake.url, ...extra });

const PROVIDERS = [
  { name: "resend", start: startResend, open: api(mailers.resend), has: ["key", "lookUp", "status"] },
  { name: "mailblastr", start: startMailblastr, open: api(mailers.mailblastr), has: ["key", "status"] },
  { name: "postmark", start: startPostmark, open: api(mailers.postmark), has: ["lookUp", "status"] },
  { name: "sendgrid", start: startSendgrid, open: api(mailers.sendgrid), has: ["lookUp"] },
  {
    name: "mailgun",
    start: startMailgun,
    open: api(mailers.mailgun, { domain: "mg.example" }),
    has: ["lookUp", "status"],
  },
  {
    name: "ses",
    start: startSes,
    open: (fake, key) =>
      mailers.ses({ region: "eu-west-1", accessKeyId: key, secretAccessKey: "s3cret", baseUrl: fake.url }),
    has: ["status"],
  },
  {
    name: "smtp",
    start: startSmtp,
    open: (fake, password) => mailers.smtp({ host: "127.0.0.1", port: fake.port, user: "shop", password }),
    has: [],
  },
];

describe.each(PROVIDERS)("$name", ({ start, open, has }) => {
  let fake, mailer;
  beforeEach(async () => {
    fake = await start({ apiKey: KEY, password: KEY });
    mailer = open(fake, KEY);
  });
  afterEach(() => fake.close());

  test("claims only what the provider has", () => {
    const claims = { key: mailer.keyWindowMs > 0, lookUp: mailer.lookUp, status: mailer.status };
    expect(Object.keys(claims).filter((claim) => claims[claim])).toEqual(has);
  });

  test("delivers every part of a mail once, under the id that it reports", async () => {
    const attachment = { filename: "Rechnung März.pdf", contentType: "application/pdf", base64: "AP8NCi4K/w==" };
    const mail = sampleMail({
      replyTo: { address: "help@shop.example" },
      text: "Line one\n.\nGrüße",
      headers: { "Auto-Submitted": "auto-replied", "In-Reply-To": "<1@example.com>" },
      attachments: [attachment],
    });
    const { outcome } = await prepare(mailer, mail).send();

    expect(fake.inbox).toHaveLength(1);
    const [got] = fake.inbox;
    expect(outcome).toEqual({ kind: "accepted", ids: [got.id] });
    expect(got).toMatchObject({
      operationId: mail.operationId,
      from: "Shop <orders@shop.example>",
      recipient: mail.to.address,
      replyTo: "help@shop.example",
      subject: mail.subject,
      headers: mail.headers,
      attachments: [attachment],
    });
    expect([got.text.trimEnd(), got.html.trimEnd()]).toEqual([mail.text, mail.html]);
  });

  test("carries any name, subject and domain as written, to one recipient", async () => {
    const names = [
      "Doe, Jane",
      'Zoë "Z" O\'Neil \\',
      "山田 太郎 🙂",
      "x@example.org>, <y@example.org",
      "a; b: (c)",
      "=?UTF-8?B?eA==?=",
    ];
    for (const name of names) {
      const mail = sampleMail({
        to: { address: "info@bücher.example", name },
        subject: `${name} – Bcc: z@example.org`,
      });
      await prepare(mailer, mail).send();
      const got = fake.inbox.at(-1);
      expect(readMailbox(got.to)).toEqual({ name, address: "info@xn--bcher-kva.example" });
      expect(got.subject).toBe(mail.subject);
    }
    expect(fake.inbox).toHaveLength(names.length);
  });

  test.each([
    ["defer", { kind: "retry" }],
    ["rate-limit", { kind: "retry", limited: true }],
    ["refuse", { kind: "fail" }],
    ["bad-key", { kind: "pause" }],
    ["quota", { kind: "pause" }],
    ["error", { kind: "unknown" }],
    ["hang-up", { kind: "unknown" }],
  ])("%s gives %j, from one request that delivers nothing", async (fault, expected) => {
    fake.faults.add(fault);
    const request = prepare(mailer, sampleMail());
    const { outcome } = await request.send();
    expect(outcome).toMatchObject(expected);
    expect(Boolean(outcome.limited)).toBe(fault === "rate-limit");
    expect(fake.counts).toMatchObject({ requests: 1, delivered: 0 });

    expect((await request.send()).outcome.kind).toBe("accepted");
    expect(fake.inbox).toHaveLength(1);
  });

  test.each(["accept-then-hang-up", "accept-then-error"])("%s is unknown, and is not sent again", async (fault) => {
    fake.faults.add(fault);
    expect((await prepare(mailer, sampleMail()).send()).outcome.kind).toBe("unknown");
    expect(fake.counts).toMatchObject({ requests: 1, delivered: 1 });
  });

  test("a stall is unknown when the time runs out, since the mail may still go", async () => {
    fake.faults.add("stall");
    const deadline = new AbortController();
    const reply = prepare(mailer, sampleMail()).send(deadline.signal);
    await until(() => fake.faults.stalled);
    deadline.abort();
    expect((await reply).outcome.kind).toBe("unknown");
    fake.faults.release();
    await until(() => fake.inbox.length === 1);
  });

  test("what never left is a retry", async () => {
    expect((await prepare(mailer, sampleMail()).send(AbortSignal.abort())).outcome.kind).toBe("retry");
    const gone = await start();
    await gone.close();
    expect((await prepare(open(gone, KEY), sampleMail()).send()).outcome.kind).toBe("retry");
    expect(fake.counts.requests).toBe(0);
  });

  test("a wrong key pauses and fails the probe, and an empty one is named", async () => {
    const wrong = open(fake, "not-the-right-key");
    expect((await prepare(wrong, sampleMail()).send()).outcome.kind).toBe("pause");
    await expect(wrong.probe(soon())).rejects.toThrow();
    await mailer.probe(soon());
    expect(() => open(fake, "").account()).toThrow(/key|password/i);
    expect(fake.inbox).toEqual([]);
  });

  test("freezes no credential, and can show and erase what it froze", () => {
    const mail = sampleMail({ to: { address: "ada@example.com", name: "Ada <Lovelace>" } });
    const { frozen } = prepare(mailer, mail);
    expect(frozen.body + mailer.account()).not.toContain(KEY);
    expect(showRequest(frozen)).toMatchObject([mail]);
    expect(showRequest({ ...frozen, body: eraseFromRequest(frozen, 0) })).toEqual([null]);
  });

  if (has.includes("key")) {
    test("a repeat under the same key gives the first id and no second mail", async () => {
      fake.faults.add("accept-then-hang-up");
      const request = prepare(mailer, sampleMail());
      await request.send();
      expect((await request.send()).outcome).toEqual({ kind: "accepted", ids: [fake.inbox[0].id] });
      expect(fake.inbox).toHaveLength(1);
    });

    test("a repeat while the first call still runs stays unknown", async () => {
      fake.faults.add("stall");
      const request = prepare(mailer, sampleMail());
      const first = request.send();
      await until(() => fake.faults.stalled);
      expect((await request.send()).outcome.kind).toBe("unknown");
      fake.faults.release();
      await first;
      expect(fake.inbox).toHaveLength(1);
    });
  }

  if (has.includes("lookUp")) {
    test("a look-up finds a lost mail, and never takes its twin for it", async () => {
      const to = { address: "ada@example.com" };
      const [lost, neverSent] = [sampleMail({ to }), sampleMail({ to })];
      const request = prepare(mailer, lost);
      fake.faults.add("accept-then-hang-up");
      await request.send();
      await prepare(mailer, sampleMail({ to })).send();

      let paced = 0;
      const found = await request.lookUp(async () => void paced++);
      expect(found).toEqual([{ operationId: lost.operationId, providerId: fake.inbox[0].id }]);
      expect(paced).toBeGreaterThan(0);
      expect(await prepare(mailer, neverSent).lookUp()).toEqual([]);
    });
  }

  if (has.includes("status")) {
    test("says what became of a mail, and nothing of one that it does not know", async () => {
      await prepare(mailer, sampleMail()).send();
      const [{ id, recipient, time }] = fake.inbox;
      expect(await mailer.status(id, soon())).toMatchObject([{ kind: "delivered", messageId: id, recipient, time }]);
      expect(await mailer.status("no-such-id", soon())).toEqual([]);
    });
  }
});
