import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startResend } from "@oncepost/infra/fakes/resend";
import { startShop } from "@oncepost/infra/fakes/shop";
import { freePort, isFree } from "@oncepost/infra/stack/ports";
import { signDelivery, sources } from "oncepost";
import { payment } from "./support/pipeline.js";
import { ROOT } from "./support/system.js";
import { until } from "./support/until.js";

const dataDir = mkdtempSync(join(tmpdir(), "oncepost-demo-"));
const started = [];
afterAll(() => {
  for (const child of started) child.kill("SIGKILL");
  rmSync(dataDir, { recursive: true, force: true, maxRetries: 5 });
});

/** `npm start` on servers of its own. The suite's set-up has done what its `prestart` would. */
async function npmStart(env = {}) {
  const port = await freePort();
  const own = {
    KAFKA_BROKERS: "",
    DATABASE_URL: "",
    REDIS_URL: "",
    SCHEMA_REGISTRY_URL: "",
    ONCEPOST_DATA_DIR: dataDir,
  };
  const ports = { ONCEPOST_INGRESS_PORT: String(port), ONCEPOST_CONSOLE_PORT: String(await freePort()) };
  const script = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).scripts.start;
  const child = spawn("sh", ["-c", script], { cwd: ROOT, env: { ...process.env, ...own, ...ports, ...env } });
  started.push(child);
  const run = {
    child,
    url: `http://127.0.0.1:${port}`,
    output: "",
    exited: once(child, "close").then(([code]) => code),
  };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (run.output += data));
  return run;
}

const servers = () => JSON.parse(readFileSync(join(dataDir, "stack.json"), "utf8"));

test("it plays its story on its own servers, whichever the environment names, and keeps running", async () => {
  let connections = 0;
  const live = createServer((socket) => (connections++, socket.destroy())).unref();
  await once(live.listen(0, "127.0.0.1"), "listening");
  const address = `127.0.0.1:${live.address().port}`;
  const run = await npmStart({
    DATABASE_URL: `postgres://${address}/live`,
    KAFKA_BROKERS: address,
    KAFKA_TLS: "true",
    REDIS_URL: `redis://${address}`,
    SCHEMA_REGISTRY_URL: `http://${address}`,
    PGSSLMODE: "require",
  });
  await until(() => connections || run.output.includes("Try next"), 120_000).catch(() =>
    Promise.reject(new Error(run.output)),
  );
  expect(connections).toBe(0);
  for (const words of [
    "ignores DATABASE_URL, KAFKA_BROKERS",
    "admitted: the fact is new",
    "stored once, delivered 2 times",
    "duplicate: the fact already has its operation",
    "401",
    "0 stored",
    "skipped: the order is canceled",
    "then accepted under the same key",
    "The mailbox has 2 emails",
    "Subject: Your receipt for order",
  ]) {
    expect(run.output).toContain(words);
  }
  expect((await fetch(`${run.url}/readyz`)).status).toBe(200);
  run.child.kill("SIGKILL");
  await run.exited;
}, 150_000);

test("it starts again after that kill -9, and fails aloud when its services are killed", async () => {
  const run = await npmStart({ STRIPE_WEBHOOK_SECRET: "whsec_given" });
  await until(() => run.output.includes("Its console"), 120_000);
  const services = execFileSync("pgrep", ["-P", String(run.child.pid), "-f", "oncepost.js start"], {
    encoding: "utf8",
  });
  process.kill(Number(services), "SIGKILL");
  expect(await run.exited).toBe(1);
  expect(run.output).toContain("oncepost: The services were killed by SIGKILL.");
}, 150_000);

test("with its variables set, it talks to what they name, and Ctrl-C stops every server", async () => {
  const [shop, resend] = await Promise.all([startShop(), startResend({ apiKey: "re_given" })]);
  const run = await npmStart({
    STRIPE_WEBHOOK_SECRET: "whsec_given",
    RESEND_WEBHOOK_SECRET: "whsec_Z2l2ZW4=",
    RESEND_BASE_URL: resend.url,
    RESEND_API_KEY: "re_given",
    SHOP_API_URL: shop.url,
  });
  await until(async () => (await fetch(`${run.url}/readyz`)).ok, 120_000);
  shop.put({
    id: "ord_1",
    name: "Zoë <b>",
    currency: "jpy",
    total: 1200,
    items: [{ name: "Tea & cups", quantity: 2 }],
  });
  const signed = signDelivery(sources.stripe(), {
    secret: "whsec_given",
    body: payment("ord_1"),
    url: `${run.url}/hooks/shop/stripe`,
  });
  expect((await fetch(signed.url, signed)).status).toBe(200);
  await until(() => resend.inbox.length);

  const { KAFKA_BROKERS, DATABASE_URL } = servers();
  // Nothing that the stand-ins' runs left unsent may reach a real mailer.
  expect(existsSync(join(dataDir, "send/postgres"))).toBe(true);
  run.child.kill("SIGINT");
  expect(await run.exited).toBe(0);
  for (const url of [`kafka://${KAFKA_BROKERS}`, DATABASE_URL, run.url])
    expect(await isFree(Number(new URL(url).port))).toBe(true);
  expect(resend.inbox).toMatchObject([
    {
      subject: "Your receipt for order ord_1, Zoë <b>",
      text: expect.stringMatching(/Zoë <b>.*2 × Tea & cups.*¥1,200/s),
      html: expect.stringMatching(/Zoë &lt;b&gt;.*2 × Tea &amp; cups.*¥1,200/s),
    },
  ]);
  await Promise.all([shop.close(), resend.close()]);
}, 150_000);

test("a busy port gives one message, before any server is started", async () => {
  const squatter = createServer().listen(0, "127.0.0.1");
  await once(squatter, "listening");
  const { port } = squatter.address();
  const run = await npmStart({ ONCEPOST_INGRESS_PORT: String(port) });
  expect(await run.exited.finally(() => squatter.close())).toBe(1);
  expect(run.output).toBe(
    `oncepost: The ingress cannot listen on port ${port}: it is in use. Set ONCEPOST_INGRESS_PORT.\n`,
  );
});
