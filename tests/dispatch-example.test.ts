import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startResend } from "@oncepost/infra/fakes/resend";
import { sampleOrder, startShop } from "@oncepost/infra/fakes/shop";
import { signDelivery, sources } from "oncepost";
import { payment } from "./support/pipeline.js";
import { System } from "./support/system.js";
import { eventually } from "./support/until.js";

const secret = `whsec_${btoa("a secret for this test")}`;
const folder = mkdtempSync(join(tmpdir(), "preview-"));
let resend, shop, system;

beforeAll(async () => {
  [resend, shop] = await Promise.all([startResend(), startShop()]);
  system = await System.create("examples/shop/oncepost.config.ts", {
    STRIPE_WEBHOOK_SECRET: "whsec_test",
    RESEND_WEBHOOK_SECRET: secret,
    RESEND_BASE_URL: resend.url,
    RESEND_API_KEY: "re_test",
    SHOP_API_URL: shop.url,
  });
});
afterAll(async () => {
  await system.stop();
  await Promise.all([resend.close(), shop.close()]);
  rmSync(folder, { recursive: true });
});

describe("oncepost preview", () => {
  function file(name, value, start = "") {
    writeFileSync(join(folder, name), start + JSON.stringify(value));
    return join(folder, name);
  }
  const offline = { DATABASE_URL: "", KAFKA_BROKERS: "", RESEND_API_KEY: "", STRIPE_WEBHOOK_SECRET: "" };
  const preview = (...args) => system.cli(["preview", ...args], offline);
  afterAll(() => expect([resend.requests, shop.tickets]).toEqual([[], []]));

  test.concurrent("renders a given record with no servers or keys", async () => {
    const record = file("order.json", { ...sampleOrder("o1"), name: "<Zoë>\u001b[2J" }, "\ufeff");
    const { code, stdout } = await preview("receipt", "--record", record, "--html", join(folder, "out.html"));
    expect([code, stdout]).toEqual([0, expect.stringMatching(/To: o1@example\.com[^]*Hello <Zoë>\[2J,[^]*\$42\.00/)]);
    expect(readFileSync(join(folder, "out.html"), "utf8")).toContain("Hello &lt;Zoë&gt;");
  });

  test.concurrent("loads the record that an event names", async () => {
    shop.put({ id: "o2" });
    const { stdout } = await preview("receipt", "--event", file("event.json", payment("o2")), "--json");
    expect(JSON.parse(stdout).mail).toMatchObject([{ to: { address: "o2@example.com" } }]);
  });

  test.concurrent("shows an HTTP step without calling it", async () => {
    const record = file("mail.json", { id: "m1", from: "ada@example.com", subject: "Help" });
    const { stdout } = await preview("ticket", "--record", record, "--results", '{"ticket": {"id": "T-7"}}');
    expect(stdout).toMatch(/POST http:.*\/tickets[^]*Subject: .*T-7/);
  });

  test.concurrent.each([
    [["reciept"], "The config has: receipt, ticket"],
    [["receipt", "--record", "no-such-file.json"], "Cannot read no-such-file.json"],
    [["receipt", "--record", file("canceled.json", { state: "canceled" })], "the order is canceled"],
    [["receipt", "--record", file("bare.json", { id: "o", state: "paid", email: "a@example.com" })], "record.name"],
  ])("%j says what is wrong", async (args, message) => {
    expect(await preview(...args)).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(message) });
  });
});

describe("the ticket rule", () => {
  test("one inbound mail makes one ticket and one answer, through repeats and a lost reply", async () => {
    await system.start("start");
    const attachments = [{ id: "att_1", filename: "photo.png", content_type: "image/png" }];
    const body = resend.receive({ from: "Ada <ada@example.com>", message_id: "<q@example.com>", attachments });
    shop.faults.add("create-then-hang-up", { when: ({ path }) => path === "/tickets", times: 1 });
    for (const id of ["msg_1", "msg_1", "msg_2"]) {
      const signed = signDelivery(sources.resend(), {
        secret,
        body,
        id,
        url: `${system.url("ingress")}/hooks/shop/resend`,
      });
      await eventually(async () => expect((await fetch(signed.url, signed)).status).toBe(200));
    }

    await eventually(async () => {
      expect(await system.query("select state from oncepost.operations")).toEqual([
        { state: "accepted" },
        { state: "accepted" },
      ]);
      expect(await system.query("select from oncepost.decisions")).toHaveLength(2);
    });
    expect(shop.tickets).toMatchObject([{ body: { text: "Where is my order?", attachments: [{ id: "att_1" }] } }]);
    expect(resend.inbox).toMatchObject([
      {
        recipient: "ada@example.com",
        subject: expect.stringContaining(shop.tickets[0].id),
        headers: { "Auto-Submitted": "auto-replied", "In-Reply-To": "<q@example.com>" },
      },
    ]);
  });
});
