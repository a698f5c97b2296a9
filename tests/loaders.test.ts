import { once } from "node:events";
import { createServer } from "node:http";
import { RecordReader } from "@oncepost/core/rules/reader";
import { records } from "oncepost";
import pg from "pg";

const read = async (loader, tenant, ids) =>
  ids.map(await new RecordReader().read({ name: tenant }, loader, ids, "patient"));

test("the SQL loader stays within its tenant, and an id that is not a value of the column fails alone", async () => {
  const db = new pg.Pool({ connectionString: process.env.DATABASE_URL });
  const orders = "(values (1, 'north'), (2, 'south')) as orders (id, tenant)";
  const loader = records.sql({ db, query: `select * from ${orders} where id = any($1) and tenant = $2` });
  expect(await read(loader, "north", ["1", "2", "1' or '1'='1"]).finally(() => db.end())).toEqual([
    { kind: "found", record: { id: 1, tenant: "north" } },
    { kind: "missing" },
    { kind: "error", reason: expect.stringContaining("invalid input syntax") },
  ]);
});

describe("over HTTP", () => {
  const asked = [];
  const server = createServer((request, response) => {
    asked.push(`${request.url} ${request.headers.authorization ?? ""}`.trim());
    if (request.url.includes("fatal")) request.socket.destroy();
    else if (request.url.includes("?")) response.end('\uFEFF[{"id": 9007199254740993}]');
    else response.writeHead(request.url.endsWith("gone") ? 404 : 200).end('{"status": "succeeded"}');
  });
  const base = () => `http://127.0.0.1:${server.address().port}`;
  beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
  beforeEach(() => asked.splice(0));
  afterAll(() => server.close().closeAllConnections());

  test("ids stay text in a query, and large ones stay exact", async () => {
    const loader = records.http({ base: base(), url: "/{tenant}/orders?ids={ids}" });
    expect(await read(loader, "north", ["9007199254740993", "a,b&tenant=south#$&"])).toEqual([
      { kind: "found", record: { id: 9007199254740993n } },
      { kind: "missing" },
    ]);
    expect(asked).toEqual(["/north/orders?ids=9007199254740993,a%2Cb%26tenant%3Dsouth%23%24%26"]);
  });

  test("an id on which the owner hangs up fails alone", async () => {
    const loader = records.http({ base: base(), url: "/orders?ids={ids}" });
    const loaded = await read(loader, "north", ["a", "b", "fatal", "c"]);
    expect(loaded.map(({ kind }) => kind)).toEqual(["missing", "missing", "error", "missing"]);
  });

  test("a provider's object is fetched again with the tenant's key, and an id cannot leave its collection", async () => {
    const loader = records.stripe("payment_intents", {
      baseUrl: base(),
      apiKey: (tenant) => `sk_${tenant.name}`,
      concurrency: 1,
    });
    expect((await read(loader, "north", ["pi_1", "gone", "..", "../balance"])).map(({ kind }) => kind)).toEqual([
      "found",
      "missing",
      "error",
      "found",
    ]);
    expect(asked).toEqual(["pi_1", "gone", "..%2Fbalance"].map((id) => `/v1/payment_intents/${id} Bearer sk_north`));
  });
});
