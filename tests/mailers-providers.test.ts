import { spawn } from "node:child_process";
import { once } from "node:events";
import { eraseFromRequest, showRequest } from "@oncepost/core/effects/frozen";
import { startResend } from "@oncepost/infra/fakes/resend";
import { serve } from "@oncepost/infra/fakes/server";
import { startSmtp } from "@oncepost/infra/fakes/smtp";
import { freePort } from "@oncepost/infra/stack/ports";
import { program } from "@oncepost/infra/stack/programs";
import { mailers, receivedByResend } from "oncepost";
import { prepare, sampleMail, soon } from "./support/effects.js";
import { until } from "./support/until.js";

const running = [];
afterAll(() => Promise.all(running.map((server) => server.close())));
async function started(starting) {
  running.push(await starting);
  return starting;
}

/** What a mailer makes of one fixed answer. */
async function answered(make, status, body, headers = {}) {
  const { url } = await started(serve(0, () => ({ status, body, headers })));
  const keyed = { apiKey: "key-12345678", ...(make === mailers.mailgun && { domain: "mg.example" }) };
  const options = make === mailers.ses ? { accessKeyId: "id", secretAccessKey: "s", region: "eu-west-1" } : keyed;
  return prepare(make({ ...options, baseUrl: url }), sampleMail()).send();
}

describe("replies", () => {
  const { resend, mailblastr, postmark, sendgrid, mailgun, ses } = mailers;
  test.each([
    [resend, 400, { name: "validation_error", message: "API key is invalid" }, { kind: "pause" }],
    [resend, 403, { name: "validation_error", message: "The domain is not verified." }, { kind: "pause" }],
    [resend, 429, { name: "monthly_quota_exceeded" }, { kind: "pause" }],
    [resend, 409, { name: "invalid_idempotent_request" }, { kind: "unknown" }],
    [resend, 503, { name: "service_unavailable" }, { kind: "unknown" }],
    [resend, 200, "<html>a proxy's page</html>", { kind: "unknown" }],
    [resend, 200, { data: [{ id: "a" }, { id: "b" }] }, { kind: "unknown" }],
    [resend, 308, undefined, { kind: "pause" }],
    [mailblastr, 402, { name: "plan_limit_reached" }, { kind: "pause" }],
    [mailblastr, 503, { name: "sending_service_unavailable" }, { kind: "pause" }],
    [mailblastr, 409, { name: "invalid_idempotent_request" }, { kind: "unknown" }],
    [postmark, 422, { ErrorCode: 406 }, { kind: "fail", suppress: true }],
    [postmark, 422, { ErrorCode: 400 }, { kind: "pause" }],
    [postmark, 200, { MessageID: "m" }, { kind: "accepted", ids: ["m"] }],
    [postmark, 503, {}, { kind: "unknown" }],
    [sendgrid, 413, {}, { kind: "fail" }],
    [sendgrid, 200, "<html></html>", { kind: "unknown" }],
    [mailgun, 404, { message: "Domain not found" }, { kind: "pause" }],
    [ses, 400, { __type: "MessageRejected", message: "Email address is not verified." }, { kind: "pause" }],
    [ses, 400, { __type: "MessageRejected", message: "Message contains a virus." }, { kind: "fail" }],
    [ses, 400, { __type: "com.amazonaws#ThrottlingException" }, { kind: "retry", limited: true }],
  ])("%p: %i %j", async (make, status, body, expected) => {
    expect((await answered(make, status, body)).outcome).toMatchObject(expected);
  });

  test("Retry-After is read as seconds or as a date", async () => {
    expect((await answered(resend, 429, {}, { "retry-after": "7" })).outcome.afterMs).toBe(7000);
    const inAnHour = new Date(Date.now() + 3_600_000).toUTCString();
    expect((await answered(resend, 429, {}, { "retry-after": inAnHour })).outcome.afterMs).toBeGreaterThan(3_000_000);
  });

  test("a reason names the cause, but no address and no key", async () => {
    const reply = await answered(resend, 422, {
      name: "validation_error",
      message: "<ada@example.com> by key-12345678\n",
    });
    expect(reply.outcome.reason).toBe("Resend answered 422 validation_error: [address] by [key]");
    expect(reply.answer).not.toContain("key-12345678");
  });
});

describe("Resend", () => {
  async function open(options = {}) {
    const fake = await started(startResend(options));
    return { fake, mailer: mailers.resend({ apiKey: "re_test", baseUrl: `${fake.url}/` }) };
  }

  test("a batch goes whole in one request, with its ids in order, and once under its key", async () => {
    const { fake, mailer } = await open({ perSecond: 5 });
    const mails = Array.from({ length: 100 }, () => sampleMail());
    const request = prepare(mailer, ...mails);
    const reply = await request.send();

    expect(fake.requests).toMatchObject([{ path: "/emails/batch" }]);
    expect(fake.inbox.map((mail) => mail.operationId)).toEqual(request.frozen.operationIds);
    expect(reply.outcome.ids).toEqual(fake.inbox.map((mail) => mail.id));
    expect(reply.rate).toEqual({ limit: 5, windowMs: 1000, remaining: 4, resetMs: 1000 });
    expect((await request.send()).outcome).toEqual(reply.outcome);
    expect(fake.inbox).toHaveLength(100);
  });

  test("a look-up pages back to a batch that newer mail has buried", async () => {
    const { fake, mailer } = await open();
    const request = prepare(mailer, sampleMail(), sampleMail());
    await request.send();
    await prepare(mailer, ...Array.from({ length: 100 }, () => sampleMail())).send();
    const found = await request.lookUp();
    expect(found.reverse()).toEqual(
      fake.inbox.slice(0, 2).map(({ id, operationId }) => ({ operationId, providerId: id })),
    );
  });

  test("a look-up that is cut short keeps what it has found, and passes on the rate", async () => {
    const { fake, mailer } = await open({ perSecond: 50 });
    const request = prepare(mailer, sampleMail(), sampleMail(), sampleMail());
    await request.send();
    const rates = [];
    const pace = async () => {
      if (rates.length === 3) throw new Error("no room");
    };
    const learn = ({ limit }) => rates.push(limit);
    const found = await mailer.lookUp({ ...request.frozen, since: new Date(), signal: soon(), pace, learn });
    expect(found.map(({ providerId }) => providerId)).toEqual([fake.inbox[2].id, fake.inbox[1].id]);
    expect(rates).toEqual([50, 50, 50]);
  });

  test("erasing one mail of a batch leaves the others", async () => {
    const { mailer } = await open();
    const mails = [sampleMail(), sampleMail()];
    const { frozen } = prepare(mailer, ...mails);
    expect(showRequest({ ...frozen, body: eraseFromRequest(frozen, 0) })).toEqual([null, mails[1]]);
  });

  test("mail with an attachment goes alone", async () => {
    const { mailer } = await open();
    const attachments = [{ filename: "a", contentType: "text/plain", base64: "" }];
    expect([sampleMail(), sampleMail({ attachments })].map((mail) => mailer.batchable(mail))).toEqual([true, false]);
  });

  test("a named account stays the same through a new key", () => {
    const account = (apiKey, name?) =>
      mailers.resend({ apiKey, account: name, baseUrl: "http://127.0.0.1:1" }).account();
    expect(account("old", "team")).toBe(account("new", "team"));
    expect(account("old")).not.toBe(account("new"));
  });

  test("inbound mail loads with its attachments as ids, and a missing one is absent", async () => {
    const { fake } = await open();
    const attachments = [{ id: "att_1", filename: "a.png", content_type: "image/png", size: 3 }];
    const id = fake.receive({ headers: { "Auto-Submitted": "no" }, attachments }).data.email_id;
    const inbound = receivedByResend({ apiKey: "re_test", baseUrl: fake.url });

    expect((await inbound.load([id], { signal: soon() })).get(id)).toMatchObject({
      from: "customer@example.com",
      headers: { "auto-submitted": "no" },
      attachments: [{ id: "att_1", filename: "a.png", contentType: "image/png", size: 3 }],
    });
    expect((await inbound.load(["missing"], { signal: soon() })).size).toBe(0);
    await expect(inbound.load(["../emails"], { signal: soon() })).rejects.toMatchObject({ name: "BadRecord" });
  });
});

test("inbound mail is read at a third of Resend's rate, and not again by each step", async () => {
  const reads = [];
  const fake = await started(startResend({ perSecond: 30, onQuery: () => void reads.push(Date.now()) }));
  const inbound = receivedByResend({ apiKey: "re_test", baseUrl: fake.url });
  const load = (id) => inbound.load([id], { signal: soon() });
  const [first, ...others] = Array.from({ length: 5 }, () => fake.receive({}).data.email_id);
  await load(first);
  const began = Date.now();
  await Promise.all([first, ...others].map(load));
  expect(reads).toHaveLength(5);
  expect(reads[4] - began).toBeGreaterThanOrEqual(300);
});

describe("SMTP", () => {
  const open = (port, options = {}) => mailers.smtp({ host: "127.0.0.1", port, ...options });

  test.each([
    ["RCPT", null, { kind: "retry" }],
    ["DATA", null, { kind: "retry" }],
    ["RCPT", "450 4.2.1 The user is receiving mail at too high a rate", { kind: "retry" }],
    ["RCPT", "550 5.1.1 <ada@example.com>: no such user", { kind: "fail", suppress: true }],
    ["RCPT", "552 5.2.2 Mailbox over quota", { kind: "fail" }],
    ["RCPT", "554 5.7.1 Relay access denied", { kind: "pause" }],
    ["RCPT", "550 5.1.2 <5.4.5@nowhere.example>: Domain not found", { kind: "fail" }],
    ["RCPT", '550 5.1.2 <"my sending quota is"@nowhere.example>: Domain not found', { kind: "fail" }],
    ["RCPT", "451 4.3.0 <throttle@nowhere.example>: Temporary lookup failure", { kind: "retry" }],
    ["RCPT", "550 5.1.1 <orders@shop.example>: Sender address rejected: User unknown", { kind: "pause" }],
    ["RCPT", "554 5.7.1 <unknown[192.0.2.1]>: Client host rejected: Access denied", { kind: "pause" }],
    ["RCPT", "550 5.7.1 Authentication required", { kind: "pause" }],
    ["MAIL", "553 5.7.1 Not your address", { kind: "pause" }],
  ])("%s answered %p", async (verb, reply, expected) => {
    const fake = await started(startSmtp({ onCommand: (line) => (line.startsWith(verb) ? reply : undefined) }));
    const { outcome } = await prepare(open(fake.port), sampleMail()).send();
    expect(outcome).toEqual({ ...expected, reason: expect.not.stringContaining("@") });
    expect(fake.inbox).toEqual([]);
  });

  test("sends nothing in the clear when TLS is required", async () => {
    const heard = [];
    const fake = await started(startSmtp({ onCommand: (line) => void heard.push(line.split(" ")[0]) }));
    const mailer = open(fake.port, { tls: "starttls", user: "shop", password: "secret" });
    expect((await prepare(mailer, sampleMail()).send()).outcome.kind).toBe("pause");
    expect(heard).toEqual(["EHLO", "STARTTLS"]);
  });

  test("keeps its connection for the next mail", async () => {
    const fake = await started(startSmtp());
    const mailer = open(fake.port);
    for (let sent = 0; sent < 3; sent++) await prepare(mailer, sampleMail()).send();
    expect([fake.connections, fake.inbox.length]).toEqual([1, 3]);
  });

  test("Mailpit gets the mail as written, and its refusals are read", async () => {
    const [smtpPort, httpPort] = [await freePort(), await freePort()];
    const addresses = ["--smtp", `127.0.0.1:${smtpPort}`, "--listen", `127.0.0.1:${httpPort}`];
    const flags = ["--disable-version-check", "--smtp-disable-rdns", "--enable-chaos"];
    const logins = ["--smtp-auth-accept-any", "--smtp-auth-allow-insecure"];
    const mailpit = spawn(await program("mailpit"), [...addresses, ...flags, ...logins], { stdio: "ignore" });
    running.push({ close: () => mailpit.kill() && once(mailpit, "exit") });
    const api = (path, init?) =>
      fetch(`http://127.0.0.1:${httpPort}/api/v1/${path}`, init).then((reply) => reply.json());
    const mailer = open(smtpPort, { user: "shop", password: "secret" });
    await until(() => Promise.all([api("info"), mailer.probe(soon())]).catch(() => false));

    const mail = sampleMail({
      to: { address: "info@bücher.example", name: 'Müller, "Zoë" <x@example.org>' },
      replyTo: { address: "help@shop.example" },
      subject: `領収書 🙂 ${"long ".repeat(40)}end`,
      text: ".\nGrüße",
      attachments: [{ filename: "März.pdf", contentType: "application/pdf", base64: "AP8NCg==" }],
    });
    const { outcome } = await prepare(mailer, mail).send();
    const got = await api("message/latest");
    expect(outcome).toEqual({ kind: "accepted", ids: [`<${got.MessageID}>`] });
    expect(got).toMatchObject({
      To: [{ Name: mail.to.name, Address: "info@xn--bcher-kva.example" }],
      Bcc: [],
      ReplyTo: [{ Address: "help@shop.example" }],
      Subject: mail.subject,
      Text: ".\r\nGrüße",
      Attachments: [{ FileName: "März.pdf", Size: 4 }],
    });

    for (const [stage, ErrorCode, kind] of [
      ["Recipient", 451, "retry"],
      ["Recipient", 550, "fail"],
      ["Sender", 550, "pause"],
    ]) {
      await api("chaos", { method: "PUT", body: JSON.stringify({ [stage]: { ErrorCode, Probability: 100 } }) });
      expect((await prepare(mailer, sampleMail()).send()).outcome.kind).toBe(kind);
    }
    expect((await api("messages")).messages_count).toBe(1);
  });
});

describe("a mailer of your own", () => {
  test("passes its outcome on, and anything else is unknown", async () => {
    const outcomeOf = async (said) =>
      (await prepare(mailers.custom({ name: "own", send: async () => said }), sampleMail()).send()).outcome;
    expect(await outcomeOf({ kind: "accepted", id: "7" })).toEqual({ kind: "accepted", ids: ["7"] });
    expect(await outcomeOf({ kind: "retry", reason: "busy" })).toEqual({ kind: "retry", reason: "busy" });
    expect(await outcomeOf({ ok: true })).toMatchObject({ kind: "unknown" });
    expect(await outcomeOf(undefined)).toMatchObject({ kind: "unknown" });
  });

  test("looks a mail up by its operation", async () => {
    const mail = sampleMail();
    const lookUp = async ({ operationId }) => (operationId === mail.operationId ? { id: "7" } : undefined);
    const mailer = mailers.custom({ name: "own", send: async () => ({ kind: "accepted" }), lookUp });
    expect(await prepare(mailer, mail).lookUp()).toEqual([{ operationId: mail.operationId, providerId: "7" }]);
    expect(await prepare(mailer, sampleMail()).lookUp()).toEqual([]);
  });
});
