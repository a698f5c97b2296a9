import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { divertMail } from "@oncepost/cli/dev/divert";
import { checkServers } from "@oncepost/cli/dev/guard";
import { serve } from "@oncepost/infra/fakes/server";
import { tryLock } from "@oncepost/infra/stack/lock";
import { freePort } from "@oncepost/infra/stack/ports";
import { localConsole } from "@oncepost/infra/stack/sign-in";
import { mailers } from "oncepost";
import { shell, Terminal } from "./support/shell.js";
import { CLI } from "./support/system.js";
import { until } from "./support/until.js";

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
  await expect(oncepost("dev --send", env)).rejects.toThrow("DATABASE_URL names 127.1");
  await expect(oncepost("dev", env).finally(server.close)).rejects.toThrow("DATABASE_URL names 127.1");
  expect(readdirSync(folder)).toEqual(["oncepost.config.ts"]);
});

test.each([
  ["postgres://db.example/live", "db.example"],
  ["postgres:///live?host=db.example", "db.example"],
  ["postgres://localhost/live?host=db.example", "db.example"],
  ["postgres://user:secret@/live?host=/cloudsql/a:b:c", "/cloudsql/a:b:c"],
  ["postgres://%2Fcloudsql%2Fa/live", "/cloudsql/a"],
  ["socket:/cloudsql/a?db=live", "/cloudsql/a"],
  ["/cloudsql/a live", "/cloudsql/a"],
])("dev takes %s only with --send and another host's Kafka", (DATABASE_URL, host) => {
  const check = (KAFKA_BROKERS, send) => () => checkServers({ DATABASE_URL, KAFKA_BROKERS }, send);
  for (const local of [undefined, "localhost:9092"]) {
    for (const send of [false, true]) expect(check(local, send)).toThrow(`names ${host}, and a local Kafka`);
  }
  expect(check("kafka.example:9092", false)).toThrow("would end in the mailbox");
  expect(check("kafka.example:9092", true)).not.toThrow();
});

test.each(["", "postgres://localhost/mine", "postgres://[::1]/mine", "postgres:///mine?host=/var/run/postgresql"])(
  "dev takes the database %j for a local one",
  (DATABASE_URL) => {
    const check = (env) => () => checkServers({ DATABASE_URL, ...env }, false);
    expect(check({ KAFKA_BROKERS: "127.0.0.1:9092, [::1]:9092" })).not.toThrow();
    expect(check({ KAFKA_BROKERS: "kafka.example:9092" })).toThrow("KAFKA_BROKERS names kafka.example");
    expect(check({ KAFKA_BROKERS: "kafka.example:9092", ONCEPOST_TOPIC_PREFIX: "mine" })).not.toThrow();
  },
);

test("beside a local stack, commands never use the servers in .env, nor half of the stack's", async () => {
  const ports = [await freePort(), await freePort(), await freePort()];
  const [mine, live, other] = ports.map((port) => `127.0.0.1:${port}`);
  const stack = { DATABASE_URL: `postgres://${mine}/x`, KAFKA_BROKERS: mine };
  const dotEnv = `DATABASE_URL=postgres://${live}/x\nKAFKA_BROKERS=${live}\nONCEPOST_URL=http://${live}\nONCEPOST_TOKEN=live`;
  writeFileSync(join(folder, ".env"), dotEnv);
  mkdirSync(join(folder, ".oncepost"));
  const release = await tryLock(join(folder, ".oncepost"));
  try {
    // The stack is still starting.
    await expect(oncepost("migrate")).rejects.toThrow("Set DATABASE_URL");
    writeFileSync(join(folder, ".oncepost/stack.json"), JSON.stringify(stack));
    const access = { url: `http://${mine}`, token: "mine", pid: process.pid };
    writeFileSync(join(folder, ".oncepost/console.json"), JSON.stringify(access));
    const elsewhere = { DATABASE_URL: `postgres://${other}/x` };
    const sameConsole = { ONCEPOST_ROOT_TOKEN: "mine", ONCEPOST_CONSOLE_PORT: String(ports[0]) };
    const itsConsole = { ONCEPOST_URL: `http://${other}`, ONCEPOST_TOKEN: "other" };
    await Promise.all([
      expect(oncepost("migrate")).rejects.toThrow(mine),
      expect(oncepost("jobs list", { DATABASE_URL: stack.DATABASE_URL })).rejects.toThrow(mine),
      expect(oncepost("migrate", { KAFKA_BROKERS: other })).rejects.toThrow("Set DATABASE_URL"),
      expect(oncepost("jobs list", elsewhere)).rejects.toThrow("Set ONCEPOST_URL"),
      expect(oncepost("jobs list", { ...elsewhere, ...sameConsole })).rejects.toThrow("Set ONCEPOST_URL"),
      expect(oncepost("jobs list", { ...elsewhere, ...itsConsole })).rejects.toThrow(`console at http://${other}`),
    ]);
  } finally {
    release();
  }
});

test("no token goes to the port of a console whose dev was killed", () => {
  const { pid } = spawnSync("true");
  writeFileSync(join(folder, "console.json"), JSON.stringify({ url: "http://127.0.0.1:1", token: "root", pid }));
  expect(localConsole(folder)).toBeUndefined();
});

test("dev --send keeps its data apart, and commands follow its console to each port that .env names", async () => {
  const config = `import { defineConfig } from "oncepost"; export default defineConfig({ sources: {}, tenants: {}, rules: [] });`;
  writeFileSync(join(folder, "oncepost.config.ts"), config);
  const name = (port) => writeFileSync(join(folder, ".env"), `ONCEPOST_CONSOLE_PORT=${port}`);
  const [first, second, ingress] = [await freePort(), await freePort(), await freePort()];
  name(first);
  const dev = new Terminal(`exec node "${CLI}" dev --send`, folder, { ONCEPOST_INGRESS_PORT: String(ingress) });
  const stranger = await serve(0, () => ({ status: 500 }));
  try {
    await dev.shows("Ready.");
    expect(dev.output).toContain(`:${first}/#token`);
    const kept = (path) => ["postgres", "kafka-1"].filter((server) => existsSync(join(folder, path, server)));
    expect([kept(".oncepost"), kept(".oncepost/send")]).toEqual([[], ["postgres", "kafka-1"]]);

    name(second);
    await dev.shows("Ready.", 2);
    expect(dev.output).toContain(`:${second}/#token`);
    expect(await oncepost("jobs list --json")).toMatch(/^[[{]/);

    name(new URL(stranger.url).port);
    await dev.shows("Waiting for a file to change");
    await expect(oncepost("jobs list")).rejects.toThrow("Set ONCEPOST_URL");
  } finally {
    await Promise.all([dev.pressCtrlC(), stranger.close()]);
  }
}, 150_000);

test("Ctrl-C while the drill starts ends it with 130, without waiting for its servers, and leaves nothing", async () => {
  // A Java that never gets going holds up the start for good, as a slow download does.
  const java = `#!/bin/sh\ncase "$*" in --version) echo 17;; *) touch "${folder}/stuck"; exec sleep 100;; esac`;
  mkdirSync(join(folder, "bin"));
  writeFileSync(join(folder, "bin/java"), java, { mode: 0o755 });
  const drill = new Terminal(`exec node "${CLI}" drill`, folder, { TMPDIR: folder, PATH: `${folder}/bin:$PATH` });
  await until(() => existsSync(join(folder, "stuck")), 30_000).finally(() => drill.pressCtrlC());
  expect(await drill.exited).toBe(130);
  expect(readdirSync(folder)).toEqual(["bin", "stuck"]);
}, 60_000);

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
