import { many, one } from "./loaders.js";
import { RecordReader } from "./reader.js";
import { BadRecord } from "./records.js";

const tenant = { name: "shop" };
const ids = Array.from({ length: 250 }, (_, index) => `id-${index}`);
const kindsOf = (loaded, some = ids) => some.map((id) => loaded(id).kind);

test("records load in batches, and one that is absent is missing", async () => {
  const sizes = [];
  const loader = many(
    async (some) => (sizes.push(some.length), some.filter((id) => id !== "id-7").map((id) => ({ id }))),
  );
  const loaded = await new RecordReader().read(tenant, loader, ids, "brief");
  expect(sizes).toEqual([100, 100, 50]);
  expect([loaded("id-7"), loaded("id-8")]).toEqual([{ kind: "missing" }, { kind: "found", record: { id: "id-8" } }]);
});

test.each([new BadRecord("no such shape of id"), new Error("it answered 500")])(
  "one id that draws %s fails alone",
  async (error) => {
    const loader = many(async (some) => (some.includes("id-33") ? Promise.reject(error) : some.map((id) => ({ id }))));
    const loaded = await new RecordReader().read(tenant, loader, ids, "patient");
    expect(ids.filter((id) => loaded(id).kind !== "found")).toEqual(["id-33"]);
    expect(loaded("id-33")).toMatchObject({ kind: "error", reason: expect.stringContaining(error.message) });
  },
);

test("an owner that is down is at fault for no record, and is not hammered", async () => {
  let calls = 0;
  const loader = many(
    () => (calls++, Promise.reject(new TypeError("fetch failed", { cause: { code: "ECONNREFUSED" } }))),
  );
  const loaded = await new RecordReader().read(tenant, loader, ids, "patient");
  expect(new Set(kindsOf(loaded))).toEqual(new Set(["unavailable"]));
  expect(loaded("id-0").reason).toContain("ECONNREFUSED");
  expect(calls).toBe(3);
});

test("an owner that hangs is waited for once, only by its own tenant, and is trusted again when it answers", async () => {
  const reader = new RecordReader();
  const asked = [];
  let hangs = true;
  const loader = many((some, context) => {
    asked.push(context.tenant.name);
    return hangs && context.tenant === tenant ? new Promise(() => {}) : Promise.resolve([{ id: some[0] }]);
  });
  const read = async (by, patience) => (await reader.read(by, loader, ["a"], patience))("a").kind;
  expect([await read(tenant, "brief"), await read(tenant, "brief"), await read({ name: "other" }, "brief")]).toEqual([
    "unavailable",
    "unavailable",
    "found",
  ]);
  expect(asked).toEqual(["shop", "other"]);
  hangs = false;
  expect([await read(tenant, "patient"), await read(tenant, "brief")]).toEqual(["found", "found"]);
});

test("an owner with no batch call gets bounded concurrency", async () => {
  let [open, most] = [0, 0];
  const load = async (id) => {
    most = Math.max(most, ++open);
    await new Promise(setImmediate);
    open--;
    return id === "id-1" ? null : { id };
  };
  const loaded = await new RecordReader().read(tenant, one(load, { concurrency: 3 }), ids, "patient");
  expect([most, ...kindsOf(loaded, ["id-0", "id-1"])]).toEqual([3, "found", "missing"]);
});

test.each([
  ["it answered 500", "error"],
  ["it answered 429", "unavailable"],
])("a lone id that keeps drawing %j while others load is %s", async (message, kind) => {
  const reader = new RecordReader();
  const loader = one(async (id) => (id === "bad" ? Promise.reject(new Error(message)) : { id }));
  const read = async (id) => (await reader.read(tenant, loader, [id], "patient"))(id).kind;
  expect([await read("bad"), await read("bad")]).toEqual(["unavailable", "unavailable"]);
  expect([await read("good"), await read("bad")]).toEqual(["found", kind]);
});
