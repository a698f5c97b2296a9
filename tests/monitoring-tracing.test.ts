// The real OpenTelemetry SDK, exporting OTLP/HTTP JSON to a collector of our own.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { installIn } from "./support/install.js";
import { createPipeline, payment } from "./support/pipeline.js";

const folder = new URL("./tracing/", import.meta.url);
const PRELOADED = { NODE_OPTIONS: `--import ${new URL("sdk.mjs", folder)}` };
const IN_CONFIG = { ONCEPOST_CONFIG: fileURLToPath(new URL("traced.config.ts", folder)) };
const ERROR = 2;

const collector = createServer(async (request, response) => {
  const { resourceSpans } = (await json(request)) as { resourceSpans };
  for (const { scope, spans: some } of resourceSpans.flatMap(({ scopeSpans }) => scopeSpans)) {
    for (const span of some) {
      const values = span.attributes.map(({ key, value }) => [key.replace("oncepost.", ""), Object.values(value)[0]]);
      spans.push({ ...span, scope: scope.name, ...Object.fromEntries(values) });
    }
  }
  response.end("{}");
});
let spans;
let p;

beforeAll(async () => {
  installIn(folder);
  await once(collector.listen(0, "127.0.0.1"), "listening");
}, 300_000);
afterAll(() => void collector.close());
beforeEach(async () => {
  spans = [];
  p = await createPipeline({
    ONCEPOST_PARTITIONS: "1",
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(collector.address() as { port: number }).port}`,
    // So that only the flush at shutdown exports anything.
    OTEL_BSP_SCHEDULE_DELAY: "600000",
  });
});
afterEach(() => p.stop());

async function post(body, traceparent: string, options = {}) {
  const signed = p.sign(body, options);
  return (await fetch(signed.url, { ...signed, headers: { ...signed.headers, traceparent } })).status;
}

async function shutDown() {
  for (const code of await Promise.all(p.system.processes.map((one) => one.signal("SIGTERM")))) expect(code).toBe(0);
}

/** The trace that ends in the order's operation, once each span is seen to hang from the right one. */
async function traceOf(order: string) {
  const [{ id }] = await p.operations(order);
  const { traceId } = spans.find(({ operation }) => operation === id);
  const named = (name: string) => spans.filter((span) => span.traceId === traceId && span.name === name);
  const [[delivery], [process], decisions, attempts] = ["delivery", "process", "decide", "attempt"].map(named);
  expect(delivery).toMatchObject({
    scope: "oncepost.ingress",
    tenant: "north",
    source: "stripe",
    status: expect.anything(),
  });
  expect(process).toMatchObject({ scope: "oncepost.processor", parentSpanId: delivery.spanId, result: "new" });
  for (const span of [...decisions, ...attempts]) expect(span.parentSpanId).toBe(process.spanId);
  expect(decisions.at(-1)).toMatchObject({ rule: "receipt", outcome: "admitted" });
  expect(attempts.at(-1)).toMatchObject({ scope: "oncepost.dispatcher", provider: "resend", outcome: "accepted" });
  return { delivery, decisions, attempts };
}

test("under `start` with --import, one trace runs from the delivery to the provider, and holds nothing private", async () => {
  await p.system.spawn("start", PRELOADED).ready();
  const [continued, unsampled, forged] = ["a", "b", "c"].map((digit) => digit.repeat(32));
  const parent = "1".repeat(16);
  p.resend.faults.add("accept-then-hang-up");
  const twice = payment(p.shop.put({ id: "private-1" }).id);
  expect(await post(twice, `00-${continued}-${parent}-01`)).toBe(200);
  await p.reaches("private-1", "accepted");
  await p.deliver(twice);
  expect(await post(twice, `00-${forged}-${parent}-01`, { secret: "whsec_wrong" })).toBe(401);
  expect(await post(payment(p.shop.put({ id: "private-2" }).id), `00-${unsampled}-${parent}-00`)).toBe(200);
  const early = payment(p.shop.put({ id: "private-3", state: "pending" }).id);
  expect(await post(early, "not a traceparent")).toBe(200);
  await p.parked(early);
  p.shop.put({ id: "private-3", state: "paid" });
  for (const order of ["private-2", "private-3"]) await p.reaches(order, "accepted");
  expect(spans).toEqual([]);
  await shutDown();

  const { delivery, attempts } = await traceOf("private-1");
  expect(delivery).toMatchObject({ traceId: continued, parentSpanId: parent });
  expect(attempts).toMatchObject([{ outcome: "unknown", status: { code: ERROR } }, { outcome: "accepted" }]);
  expect((await traceOf("private-3")).decisions[0].outcome).toBe("parked");
  expect(spans.filter(({ result }) => result === "duplicate")).toHaveLength(1);
  // Those two, and the duplicate's. The forged and the unsampled deliveries left nothing.
  expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(3);
  expect(JSON.stringify(spans)).not.toMatch(/private|@|whsec_|re_test|evt_/);
});

test("services that run alone and import the SDK in the config show a batch's call in every trace", async () => {
  await Promise.all(["ingress", "processor"].map((name) => p.system.spawn(name, IN_CONFIG).ready()));
  const orders = ["one", "two", "three"];
  for (const id of orders) await p.deliver(payment(p.shop.put({ id }).id));
  for (const id of orders) await p.reaches(id, "pending");
  p.system.spawn("dispatcher", IN_CONFIG);
  for (const id of orders) await p.reaches(id, "accepted");
  await shutDown();

  const calls = await Promise.all(orders.map(async (id) => (await traceOf(id)).attempts[0]));
  expect(new Set(calls.map(({ traceId }) => traceId)).size).toBe(3);
  expect(calls.map(({ attempt, operations }) => [attempt, operations])).toEqual(
    orders.map(() => [calls[0].attempt, 3]),
  );
});
