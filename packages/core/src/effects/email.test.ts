import { loader } from "../rules/records.js";
import { openTemplates } from "../templates/templates.js";
import { email } from "./email.js";
import { addressFromEvent, replyToSender } from "./recipients.js";

const tenant = {
  name: "shop",
  from: { address: "orders@shop.example" },
  templates: { m: { subject: "Hi {{ record.name | default: 'you' }}\n", text: "{{ recipient.locale }}" } },
};
const config = { templates: openTemplates("no-such-folder"), tenants: { shop: tenant } };
const inbound = { from: "Ada <ada@example.com>", to: ["help@shop.example"], messageId: "<3@example.com>", headers: {} };

function run(options, record = {}, { event = {}, allowRecipients } = {}) {
  const step = email({ template: "m", to: "ada@example.com", ...options });
  const subject = { config: { ...config, allowRecipients }, tenant, rule: {}, event, record };
  const targets = step.targets(subject);
  return {
    step,
    targets,
    guard: () => step.guard(subject, targets[0]),
    mail: async () => (await step.render({ ...subject, target: targets[0], operationId: "op", steps: {} })).message,
  };
}

describe("recipients", () => {
  test("several need ids that differ, and null is nobody", () => {
    const to = (record) => record.to;
    const two = [1, 2].map((id) => ({ id, address: `${id}@example.com` }));
    expect(run({ to }, { to: two }).targets.map(({ id }) => id)).toEqual(["1", "2"]);
    expect(run({ to }, { to: null }).targets).toEqual([]);
    expect(() => run({ to }, { to: ["a@example.com"] })).toThrow("stable id");
    expect(() => run({ to }, { to: [two[0], two[0]] })).toThrow("same id");
    expect(() => run({ to }, {})).toThrow("missing");
  });

  test.each([
    [{ to: () => "" }, undefined, /there is none.*addressFromEvent/],
    [{ to: () => "" }, { untrusted: true }, /Strangers.*replyToSender/],
    [{ to: replyToSender() }, undefined, "needs the inbound mail"],
    [{ to: "a@example.com", expire: "5d" }, undefined, 'no option "expire"'],
    [{ to: "nobody" }, undefined, "`to`: Not an email address"],
    [{ to: "a@example.com", headers: { Bcc: "b@example.com" } }, undefined, "Bcc cannot be set"],
    [{ to: "a@example.com", template: "gone" }, undefined, /"receipt".*gone\.subject\.liquid/],
  ])("the config is refused for %j", (options, records, message) => {
    const rule = {
      name: "receipt",
      record: records && loader({ load: async () => new Map(), ...records }).by(() => 1),
    };
    expect(() => email({ template: "m", ...options }).check(config, rule)).toThrow(message);
  });

  test("only a stranger's address is capped", () => {
    expect(run({}).step.cap).toBeUndefined();
    expect(run({ to: replyToSender() }, inbound).step.cap).toEqual({ count: 10, windowMs: 86_400_000 });
  });

  test.each([
    ["Ada@Example.com", true],
    ["anyone@xn--bcher-kva.example", true],
    ["bob@example.com", false],
    ["anyone@sub.bücher.example", false],
  ])("the allow-list and %s", (to, allowed) => {
    const reason = run({ to }, {}, { allowRecipients: ["ada@example.com", "@Bücher.example"] }).guard();
    expect(reason).toEqual(allowed ? undefined : expect.stringContaining("allow-list"));
  });
});

describe("loop guards", () => {
  const guard = (changes) => run({ to: replyToSender() }, { ...inbound, ...changes }).guard();

  test.each([
    { "auto-submitted": "Auto-Replied; owner=x" },
    { "auto-submitted": "no\nauto-generated" },
    { "return-path": "<>" },
    { "content-type": "multipart/report; report-type=delivery-status" },
    { precedence: "Bulk" },
    { "list-id": "<news.example.com>" },
    { "list-unsubscribe": "<https://example.com>" },
    { "x-auto-response-suppress": "DR, OOF" },
    { "x-autoreply": "yes" },
    { "x-autorespond": "" },
  ])("%j gets no answer", (headers) => {
    expect(guard({ headers })).toMatch(/^loop guard/);
  });

  test.each([
    "MAILER-DAEMON@example.com",
    "no-reply+1@example.com",
    "owner-news@example.com",
    "Orders@shop.example",
    "help+x@shop.example",
  ])("%s gets no answer", (from) => expect(guard({ from })).toMatch(/^loop guard/));

  test("a person gets an answer", () => {
    const headers = {
      "auto-submitted": "No (a person)",
      "return-path": "<ada@example.com>",
      precedence: "first-class",
    };
    expect(guard({ headers })).toBeUndefined();
    expect(guard({ from: "bruno.replyman@example.com" })).toBeUndefined();
  });

  test("our own mail, sent back to us, gets no answer", async () => {
    const { headers } = await run({}).mail();
    expect(guard({ headers: headers })).toMatch(/^loop guard/);
  });

  test("a stranger's bad address is a reason to skip, not an error", () => {
    expect(guard({ from: "a@example.com, b@example.com" })).toMatch("no valid address");
    const to = addressFromEvent((event) => event.address);
    expect(run({ to }, {}, { event: { address: "orders@shop.example" } }).guard()).toMatch("our own");
    expect(run({ to }).guard()).toMatch("no valid address");
  });
});

describe("the mail", () => {
  test("no value starts a new header line", async () => {
    const name = "Ada\r\nBcc: b@example.com";
    const options = {
      to: () => ({ address: "ada@example.com", name }),
      headers: (record) => ({ "X-Name": record.name }),
    };
    expect(await run(options, { name }).mail()).toMatchObject({
      to: { name: "Ada Bcc: b@example.com" },
      subject: "Hi Ada Bcc: b@example.com",
      headers: { "X-Name": "Ada Bcc: b@example.com", "Auto-Submitted": "auto-generated" },
    });
    await expect(run({ headers: () => ({ "X\r\nBcc": "b" }) }).mail()).rejects.toThrow("header's name");
    await expect(run({ replyTo: () => "a@example.com,b@example.com" }).mail()).rejects.toThrow("more than one");
  });

  test("an answer joins its thread", async () => {
    const headers = { references: "<1@example.com>\n junk <2@example.com>" };
    expect((await run({ to: replyToSender() }, { ...inbound, headers }).mail()).headers).toMatchObject({
      "Auto-Submitted": "auto-replied",
      "In-Reply-To": "<3@example.com>",
      References: "<1@example.com> <2@example.com> <3@example.com>",
    });
  });

  test("a long thread keeps its first and latest ids, within one header line", async () => {
    const ids = Array.from({ length: 20 }, (_, nth) => `<${nth}${"x".repeat(120)}@example.com>`);
    const mail = await run({ to: replyToSender() }, { ...inbound, headers: { references: ids.join(" ") } }).mail();
    expect(mail.headers.References).toBe([ids[0], ...ids.slice(-5), inbound.messageId].join(" "));
  });

  test("the locale is the recipient's, else the rule's, else the default", async () => {
    const locale = async (own, rules) =>
      (await run({ to: () => ({ address: "a@example.com", locale: own }), locale: rules }).mail()).text;
    expect([await locale("pt_br", "de"), await locale("not a locale", "de"), await locale()]).toEqual([
      "pt-BR",
      "de",
      "en-US",
    ]);
  });

  test("attachments may be loaded, up to a limit", async () => {
    const attachments = async (record) => [{ filename: "a\n.txt", content: record.content, contentType: "text/plain" }];
    expect((await run({ attachments }, { content: "é" }).mail()).attachments).toEqual([
      { filename: "a .txt", contentType: "text/plain", base64: "w6k=" },
    ]);
    await expect(run({ attachments }, { content: Buffer.alloc(30_000_001) }).mail()).rejects.toThrow("limit");
  });
});
