import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startStack } from "@oncepost/infra/stack/stack";
import { createTenants } from "./support/dispatch.js";
import { until } from "./support/until.js";

const PER_SECOND = 25;
const dataDir = mkdtempSync(join(tmpdir(), "oncepost-redis-"));
let stack, system, tenants, stop, dispatchers;

beforeAll(async () => {
  stack = await startStack({ dataDir, needs: ["redis"], environment: {}, log: () => {}, onDeath: () => {} });
  const paced = { mailer: { batchSize: 1, perSecond: PER_SECOND } };
  const narrow = { fake: { latencyMs: 100 }, mailer: { batchSize: 1, concurrency: 4 } };
  const cases = { paced, narrow, frozen: paced, orphaned: paced };
  ({ system, tenants, stop } = await createTenants(cases, { REDIS_URL: stack.env.REDIS_URL }));
  await system.start("start");
  dispatchers = [system.running("dispatcher"), ...(await system.start("dispatcher"))];
});
afterAll(async () => {
  await stop();
  await stack.stop();
  rmSync(dataDir, { recursive: true, force: true });
});

const sentBy = (dispatcher, tenant) =>
  dispatcher.lines.filter((line) => line.includes('"msg":"attempt"') && line.includes(`"tenant":"${tenant}"`)).length;
const bothSent = (tenant) => until(() => dispatchers.every((one) => sentBy(one, tenant) > 0));

describe("two dispatchers", () => {
  test.concurrent("keep to one rate", async () => {
    const { fake, backlog, settles } = tenants.paced;
    const release = await backlog(125);
    const began = Date.now();
    await release();
    await settles({ accepted: 125 });
    await bothSent("paced");
    // Load can only make a request later, so the nth never comes before its turn.
    const early = fake.requests.filter(({ time }, index) => time - began < ((index - 1) * 1000) / PER_SECOND);
    expect([fake.inbox.length, early.length]).toEqual([125, 0]);
  });

  test.concurrent("keep to one concurrency", async () => {
    const { fake, backlog, settles } = tenants.narrow;
    await (
      await backlog(125)
    )();
    await settles({ accepted: 125 });
    await bothSent("narrow");
    expect(fake.inbox).toHaveLength(125);
    expect(fake.counts.mostAtOnce).toBeLessThanOrEqual(4);
  });
});

describe("they keep sending, each mail once", () => {
  async function sendThrough({ fake, backlog, settles }, trouble) {
    await (
      await backlog(60)
    )();
    await until(() => fake.inbox.length > 0);
    await trouble();
    await settles({ accepted: 60 });
    expect(fake.counts).toMatchObject({ requests: 60, delivered: 60 });
  }

  test("while Redis hangs, and share again when it wakes", async () => {
    const { pid } = stack.servers.redis;
    await sendThrough(tenants.frozen, () => process.kill(pid, "SIGSTOP")).finally(() => process.kill(pid, "SIGCONT"));
    expect(system.logs()).toContain("Redis is unavailable");
    let more = 0;
    await until(async () => {
      await tenants.frozen.order(`more${more++}`);
      await tenants.frozen.settles({ accepted: 60 + more });
      return system.logs().includes("Redis is back");
    });
  });

  test("when Redis dies", () => sendThrough(tenants.orphaned, () => stack.servers.redis.kill()));
});
