import { randomUUID } from "node:crypto";
import { showRequest } from "@oncepost/core/effects/frozen";
import { serve } from "@oncepost/infra/fakes/server";
import { startShop } from "@oncepost/infra/fakes/shop";
import { http } from "oncepost";
import { prepare } from "./support/effects.js";

let shop, echo;
const heard = [];
beforeAll(async () => {
  shop = await startShop();
  echo = await serve(0, (request) => {
    heard.push(request);
    return { status: Number(request.query.get("status") ?? 200), headers: { location: "/elsewhere" } };
  });
});
afterAll(() => Promise.all([shop.close(), echo.close()]));

function call(options, record = {}) {
  const tenant = { name: "shop", settings: { token: "t0ken" } };
  const step = http(options);
  const { message } = step.render({ tenant, record, operationId: randomUUID(), steps: { earlier: { id: 7 } } });
  return prepare(step.effect(tenant), message);
}

test("values stay inside their segment, parameter or body, and credentials are sent but never frozen", async () => {
  const text = "../a b?x=1&y#@example.org/";
  const request = call(
    {
      url: `${echo.url}/hooks/s3cret/?key=s3cret`,
      headers: (tenant) => ({ Authorization: `Bearer ${tenant.settings.token}` }),
      request: (record, _, { steps }) => ({
        path: ["orders", record.text],
        query: { q: record.text, none: undefined },
        body: { big: 2n ** 64n, earlier: steps.earlier.id },
      }),
    },
    { text },
  );
  await request.send();

  const { path, query, body, headers } = heard.at(-1);
  expect(path).toBe(`/hooks/s3cret/orders/${encodeURIComponent(text)}`);
  expect(Object.fromEntries(query)).toEqual({ key: "s3cret", q: text });
  expect(body.toString()).toBe('{"big":18446744073709551616,"earlier":7}');
  expect(headers.authorization).toBe("Bearer t0ken");
  expect(request.frozen.body).not.toMatch(/s3cret|t0ken/);
  expect(showRequest(request.frozen)).toMatchObject([{ method: "POST", url: expect.stringContaining("/orders/") }]);
});

test.each(["..", ".", "", undefined, null])("the segment %p is refused", (segment) => {
  expect(() => call({ url: echo.url, request: () => ({ path: [segment] }) })).toThrow("segment");
});

test.each([
  [204, "accepted"],
  [303, "unknown"],
  [307, "pause"],
  [401, "pause"],
  [404, "fail"],
  [409, "unknown"],
  [422, "fail"],
  [429, "retry"],
  [500, "unknown"],
  [503, "retry"],
])("%i is %s, from one request", async (status, kind) => {
  const before = heard.length;
  const request = call({ url: echo.url, replies: { 503: "retry" }, request: () => ({ query: { status } }) });
  expect((await request.send()).outcome.kind).toBe(kind);
  expect(heard.length - before).toBe(1);
});

test("a repeat under the key finds the first ticket", async () => {
  const before = shop.tickets.length;
  const request = call({
    url: `${shop.url}/tickets`,
    idempotencyKey: { window: "24h" },
    request: () => ({ body: {} }),
  });
  shop.faults.add("create-then-hang-up");
  expect((await request.send()).outcome.kind).toBe("unknown");
  expect((await request.send()).outcome).toMatchObject({ kind: "accepted", result: { id: shop.tickets.at(-1).id } });
  expect(shop.tickets.length - before).toBe(1);
});

test("a look-up finds the ticket only once it exists", async () => {
  const request = call({
    url: `${shop.url}/tickets`,
    request: (_, __, { operationId }) => ({ body: { reference: operationId } }),
    lookUp: ({ get, operationId }) => get({ query: { reference: operationId } }),
  });
  expect(await request.lookUp()).toEqual([]);
  shop.faults.add("create-then-hang-up");
  await request.send();
  expect(await request.lookUp()).toMatchObject([{ result: [{ id: shop.tickets.at(-1).id }] }]);
});

test.each([
  [{ url: "shop.example/tickets" }, "not an http or https URL"],
  [{ url: "https://me:pw@shop.example" }, "holds a password"],
  [{ url: "https://shop.example", idempotencyKey: { window: "a day" } }, "not a duration"],
  [{ url: "https://shop.example", method: "GET" }, "not a method that writes"],
])("the config is refused for %j", (options, message) => {
  expect(() => http(options).check({}, { name: "ticket" })).toThrow(message);
});
