import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { divertMail } from "@oncepost/cli/dev/divert";
import { serve } from "@oncepost/infra/fakes/server";
import { mailers } from "oncepost";
import { shell } from "./support/shell.js";
import { CLI } from "./support/system.js";

let folder;
beforeEach(() => (folder = mkdtempSync(join(tmpdir(), "oncepost-project-"))));
afterEach(() => rmSync(folder, { recursive: true }));

const oncepost = (args, env) => shell(`node "${CLI}" ${args}`, folder, env);
const read = (file) => readFileSync(join(folder, file), "utf8");

test("init writes nothing where it would replace a file", async () => {
  mkdirSync(join(folder, "templates"));
  writeFileSync(join(folder, "templates/receipt.text.liquid"), "mine");
  await expect(oncepost("init")).rejects.toThrow("would replace templates/receipt.text.liquid");
  expect([readdirSync(folder), read("templates/receipt.text.liquid")]).toEqual([["templates"], "mine"]);
});

test("init keeps a secret that is there, and adds to .gitignore only what it lacks", async () => {
  writeFileSync(join(folder, ".env"), "STRIPE_WEBHOOK_SECRET=mine");
  writeFileSync(join(folder, ".gitignore"), "/node_modules\r\n.env");
  await oncepost("init");
  expect([read(".env"), read(".gitignore")]).toEqual([
    "STRIPE_WEBHOOK_SECRET=mine",
    "/node_modules\r\n.env\n.oncepost/\n",
  ]);
});

test.each([
  ["plainly", "NAME=é x\nREAL=file\n"],
  ["with a byte order mark and CRLF", "\uFEFFNAME=é x\r\nREAL=file\r\n"],
  ["for a shell", '# A comment\nexport NAME="é x" # another\nREAL=file'],
])("a command reads a .env that was saved %s, and real variables win", async (_how, text) => {
  writeFileSync(join(folder, ".env"), text);
  writeFileSync(join(folder, "oncepost.config.ts"), "throw new Error(`[${process.env.NAME}|${process.env.REAL}]`);");
  await expect(oncepost("trigger stripe x", { REAL: "real" })).rejects.toThrow("[é x|real]");
});

test("dev names a missing config, and will not swallow another host's events or mail", async () => {
  await expect(oncepost("dev")).rejects.toThrow('Run "oncepost init"');
  writeFileSync(join(folder, "oncepost.config.ts"), "");
  // Another spelling of loopback stands in for another host, so that even a broken guard reaches only this server.
  const server = await serve(0, () => ({ status: 500 }));
  const env = { DATABASE_URL: `postgres://127.1:${new URL(server.url).port}/live` };
  const kafka = { KAFKA_BROKERS: `127.1:${new URL(server.url).port}` };
  await expect(oncepost("dev --send", kafka)).rejects.toThrow("KAFKA_BROKERS names 127.1");
  await expect(oncepost("dev", env).finally(server.close)).rejects.toThrow("DATABASE_URL names 127.1");
  expect(readdirSync(folder)).toEqual(["oncepost.config.ts"]);
});

test("dev leaves no real mailer, in the config or in a tenant", async () => {
  const real = mailers.smtp({ host: "127.0.0.1", port: 1 });
  const tenants = { a: { mailers: { default: real, bulk: real } }, b: {} };
  for (const given of [tenants, async () => tenants]) {
    const config = divertMail({ mailers: { default: real }, tenants: given }, "http://127.0.0.1:1");
    const { a, b } = typeof config.tenants === "function" ? await config.tenants({}) : config.tenants;
    const all = [config.mailers.default, a.mailers.default, a.mailers.bulk];
    expect([all.map(({ provider }) => provider), b]).toEqual([["resend", "resend", "resend"], {}]);
  }
});
