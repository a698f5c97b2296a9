// Every ordinary way to post gives the same event, and what is past a limit gets a refusal that says so.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { rejections, type Rejection } from "@oncepost/schemas/rejection";
import fc from "fast-check";
import kafkajs from "kafkajs";
import type { Signed } from "oncepost";
import { post, startIngress, type Ingress } from "./support/ingress.js";
import { eventually } from "./support/until.js";

const LIMIT = 1024 * 1024;
const COMPRESSORS = {
  identity: (bytes: Buffer) => bytes,
  gzip: gzipSync,
  deflate: deflateSync,
  br: brotliCompressSync,
};

let ingress: Ingress;
beforeAll(async () => void (ingress = await startIngress()));
afterAll(() => ingress.stop());

const stripe = (body: unknown) => ingress.sign("stripe", { body });

/** Opens a connection and sends a request's head, leaving the body to the test. */
function begin({ url, headers }: Pick<Signed, "url" | "headers">) {
  const { port, pathname, search } = new URL(url);
  const socket = connect({ host: "127.0.0.1", port: Number(port), noDelay: true }).on("error", () => {});
  const lines = Object.entries({ host: "hooks.example", ...headers }).map(([name, value]) => `${name}: ${value}\r\n`);
  socket.write(`POST ${pathname}${search} HTTP/1.1\r\n${lines.join("")}\r\n`);
  const answer = once(socket, "data").then(([bytes]) => {
    socket.destroy();
    const [head, body] = String(bytes).split("\r\n\r\n");
    return { status: Number(head!.split(" ")[1]), ...JSON.parse(body!) };
  });
  return { socket, answer };
}

function postInChunks(signed: Signed, size: number) {
  const { socket, answer } = begin({ ...signed, headers: { ...signed.headers, "transfer-encoding": "chunked" } });
  for (let start = 0; start < signed.body.length; start += size) {
    const chunk = signed.body.subarray(start, start + size);
    socket.write(Buffer.concat([Buffer.from(`${chunk.length.toString(16)}\r\n`), chunk, Buffer.from("\r\n")]));
  }
  socket.write("0\r\n\r\n");
  return answer;
}

test.concurrent("a body that trickles is refused", async () => {
  const signed = stripe({});
  const { socket, answer } = begin({ ...signed, headers: { ...signed.headers, "content-length": "1000" } });
  const drip = setInterval(() => socket.write(" "), 200);
  expect(await answer.finally(() => clearInterval(drip))).toMatchObject({ status: 408, cause: "too-slow" });
});

test.concurrent("headers that trickle are refused", async () => {
  const socket = connect({ host: "127.0.0.1", port: Number(new URL(ingress.url).port) }).on("error", () => {});
  socket.write("POST /hooks/shop/stripe HTTP/1.1\r\nhost: ");
  const drip = setInterval(() => socket.write("a"), 200);
  const [answer] = await once(socket, "data").finally(() => clearInterval(drip));
  expect(String(answer)).toMatch(/^HTTP\/1.1 408/);
});

test.concurrent("a delivery that cannot be finished in time is answered 503, to be retried", async () => {
  const answer = await post({ url: `${ingress.url}/hooks/shop/hanging`, method: "POST", body: "{}" });
  expect([answer.status, answer.headers.get("retry-after")]).toEqual([503, "5"]);
});

test.concurrent(
  "any chunking, compression, byte order mark, content type, header case or slash gives the same event",
  async () => {
    const ways = fc.record({
      chunk: fc.constantFrom(1, 2, 7, 64, 1e6),
      encoding: fc.constantFrom(...(Object.keys(COMPRESSORS) as (keyof typeof COMPRESSORS)[])),
      signCompressed: fc.boolean(),
      mark: fc.constantFrom("", "\ufeff"),
      type: fc.constantFrom(
        "application/json; charset=UTF-8",
        "Application/JSON",
        "text/plain",
        "application/x-www-form-urlencoded",
      ),
      upper: fc.boolean(),
      end: fc.constantFrom("", "/", "/?a=1"),
      name: fc.string({ unit: "binary" }),
    });
    await Promise.all(
      fc.sample(ways, { seed: 4, numRuns: 60 }).map(async (way) => {
        const id = randomUUID();
        const clean = `{"id":"${id}","type":"t","data":{"object":{"id":9007199254740993,"name":${JSON.stringify(way.name)}}}}`;
        const plain = Buffer.from(way.mark + clean);
        const body = COMPRESSORS[way.encoding](plain);
        const signed = stripe(way.signCompressed ? body : plain);
        const given = Object.entries({ ...signed.headers, "content-type": way.type, "content-encoding": way.encoding });
        const headers = Object.fromEntries(
          given.map(([name, value]) => [way.upper ? name.toUpperCase() : name, value]),
        );
        const answer = await postInChunks({ ...signed, url: signed.url + way.end, headers, body }, way.chunk);
        expect({ way, ...answer }).toMatchObject({ way, status: 200, events: 1 });
        const [event] = await ingress.eventsOf(answer.delivery);
        expect([event.provider_id, event.resource, `${event.payload}`]).toEqual([id, "9007199254740993", clean]);
        expect(event.original ?? event.payload).toEqual(plain);
      }),
    );
  },
);

test.concurrent("no authentic body gets anything but 200, or holds up the events behind it", async () => {
  const text = fc.string({
    unit: fc.constantFrom("\0", "\ud800", "\ufffd", "'", "\\", '"', "{", ",", "🧾"),
    minLength: 1,
  });
  const any = fc.oneof(text, fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(1e300, -1e15, "9".repeat(5000)));
  const event = fc.record({
    id: any,
    type: any,
    created: any,
    api_version: any,
    data: fc.record({ object: fc.record({ id: any }) }),
  });
  const bodies = fc.oneof({ weight: 4, arbitrary: event }, fc.uint8Array().map(Buffer.from), fc.json());
  const answers = await Promise.all(fc.sample(bodies, { seed: 4, numRuns: 150 }).map((body) => post(stripe(body))));
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200]));
  const readable = answers.filter(({ events }) => events === 1).map(({ delivery }) => delivery);
  expect(readable.length).toBeGreaterThan(50);
  await eventually(async () => {
    const [{ count }] = await ingress.system.query(
      `select count(*)::int from unnest($1::text[]) as given (id)
       where exists (select from oncepost.events e join oncepost.decisions d on d.event_id = e.id where delivery_id = given.id)
          or exists (select from oncepost.duplicates where delivery_id = given.id)`,
      readable,
    );
    expect(count).toBe(readable.length);
  });
});

test.concurrent("an authentic body that cannot be read is a dead letter, with its bytes and the cause", async () => {
  const answer = await post(stripe('{"id":"evt_cut","type":'));
  expect(answer).toMatchObject({ status: 200, events: 0, deadLetters: 1, cause: "the body is not valid JSON" });
  const { cause, body } = await ingress.deadLetterOf(answer.delivery);
  expect([cause, `${body}`]).toEqual([answer.cause, '{"id":"evt_cut","type":']);
});

test.concurrent("a batch with repeated, missing and null events is stored whole", async () => {
  const opens = Array.from({ length: 3000 }, (_, n) => ({ sg_event_id: `batch-${n % 2500}`, event: "open" }));
  const body = [...opens, null, { event: "click", email: "a\0@example.com" }];
  // A busy machine may miss the deadline and answer 503. SendGrid then posts again, and the result must be the same.
  let answer = await post(ingress.sign("sendgrid", { body }));
  while (answer.cause === "unavailable") answer = await post(ingress.sign("sendgrid", { body }));
  expect(answer).toMatchObject({ status: 200, events: 3001, deadLetters: 1 });
  const count = "select count(*)::int from oncepost.events where source = 'sendgrid'";
  await eventually(async () => expect(await ingress.system.query(count)).toEqual([{ count: 2501 }]));
});

test.concurrent("a body at the limit is stored, and one byte more is refused however it comes", async () => {
  const padded = (bytes: number) => stripe(`\ufeff${`{"id":"${randomUUID()}"}`.padEnd(bytes - 3)}`);
  const [event] = await ingress.eventsOf((await post(padded(LIMIT))).delivery);
  expect(event.original).toHaveLength(LIMIT);

  const over = padded(LIMIT + 1);
  const refusal = { status: 413, cause: "too-large", error: expect.stringContaining(`limit of ${LIMIT} bytes`) };
  expect(await post(over)).toMatchObject(refusal);
  expect(await postInChunks(over, 50_000)).toMatchObject(refusal);
  expect(await begin({ ...over, headers: { "content-length": "99999999999" } }).answer).toMatchObject(refusal);
  const bomb = gzipSync(Buffer.alloc(20 * LIMIT));
  expect(await post({ ...over, headers: { "content-encoding": "gzip" }, body: bomb })).toMatchObject(refusal);
});

test.concurrent(
  "a form that outgrows the limit as JSON is a dead letter, not a message that Kafka refuses",
  async () => {
    const headers = { "content-type": "application/x-www-form-urlencoded" };
    const answer = await post(
      ingress.sign("slack", { headers, body: `trigger_id=1&text=${"\x01".repeat(LIMIT / 2)}` }),
    );
    expect(answer).toMatchObject({ status: 200, cause: "as JSON, an event is larger than the size limit" });
  },
);

test.concurrent.each([
  [{ headers: { "content-encoding": "gzip" } }, 400, "bad-encoding"],
  [{ headers: { "content-encoding": "compress" } }, 415, "unknown-encoding"],
  [{ method: "PUT" }, 405, "method"],
])("%j is answered %d", async (change, status, cause) => {
  expect(await post({ ...stripe({}), ...change })).toMatchObject({ status, cause });
});

test.concurrent("refusals are counted and a few are sampled, with nothing secret in samples or logs", async () => {
  const forged = ingress.sign("paddle", { secret: "wrong", body: { email: "ada@example.com" } });
  await Promise.all(Array.from({ length: 20 }, () => post({ ...forged, url: `${forged.url}?token=hunter2` })));

  const published = new Map<string, Rejection>();
  const { KAFKA_BROKERS = "", ONCEPOST_TOPIC_PREFIX } = ingress.system.env;
  const kafka = new kafkajs.Kafka({ brokers: KAFKA_BROKERS.split(","), logLevel: kafkajs.logLevel.NOTHING });
  const consumer = kafka.consumer({ groupId: randomUUID(), maxWaitTimeInMs: 100 });
  await consumer.subscribe({ topic: `${ONCEPOST_TOPIC_PREFIX}.rejections`, fromBeginning: true });
  await consumer.run({
    async eachMessage({ message }) {
      const rejection = rejections.decode(message.value!);
      if (rejection.source === "paddle") published.set(rejection.id, rejection);
    },
  });
  const total = () => [...published.values()].reduce((sum, { count }) => sum + count, 0);
  await eventually(() => expect(total()).toBe(20)).finally(() => consumer.disconnect());

  const samples = [...published.values()].flatMap((rejection) => rejection.samples);
  expect([...published.values()][0]).toMatchObject({ tenant: "shop", cause: "mismatch" });
  expect(samples).toHaveLength(3);
  expect(samples[0]).toMatchObject({
    request: "POST /hooks/shop/paddle",
    bytes: forged.body.length,
    headerNames: expect.arrayContaining(["paddle-signature"]),
    secretsTried: ["first"],
  });
  expect(await (await fetch(`${ingress.url}/metrics`)).text()).toContain(
    'ingress_rejections_total{cause="mismatch"} 20',
  );
  await eventually(() => expect(ingress.system.logs()).toContain(samples[0]!.deliveryId));
  for (const secret of [
    "hunter2",
    "ada@",
    ingress.keys.paddle!.secret,
    forged.headers["paddle-signature"]!.slice(-20),
  ]) {
    expect(JSON.stringify(samples) + ingress.system.logs()).not.toContain(secret);
  }
});

test("unfinished bodies can hold only so much memory, and give it back", async () => {
  const signed = stripe({ id: "evt_after" });
  const most = Buffer.alloc(LIMIT - 1, " ");
  const senders = Array.from({ length: 300 }, () => begin({ ...signed, headers: { "content-length": `${LIMIT}` } }));
  for (const { socket } of senders) socket.write(most);
  expect(await Promise.any(senders.map(({ answer }) => answer))).toMatchObject({ status: 503, cause: "overloaded" });
  for (const { socket } of senders) socket.destroy();
  await eventually(async () => expect(await post(stripe(most))).toMatchObject({ status: 200 }));
});

test("a signature in a gzip comment vouches for nothing that the stream inflates to", async () => {
  const genuine = ingress.sign("mailgun");
  const { signature, ...event } = JSON.parse(`${genuine.body}`);
  const stream = gzipSync(JSON.stringify({ ...event, signature: { ...signature, token: "another" } }));
  const [head, rest] = [stream.subarray(0, 10), stream.subarray(10)];
  head[3] = 0x10;
  const body = Buffer.concat([head, Buffer.from(`=&${new URLSearchParams(signature)}&rest=\0`), rest]);
  const headers = { "content-encoding": "gzip", "content-type": "application/x-www-form-urlencoded; charset=latin1" };
  expect(await post({ ...genuine, headers, body })).toMatchObject({ status: 401, cause: "mismatch" });
});
