import { fileURLToPath } from "node:url";
import { jest } from "@jest/globals";
import { email, env, mailers, rule, sources, type TenantOptions } from "../index.js";
import { openTemplates } from "../templates/templates.js";
import type { Config, TenantFunction } from "./config.js";
import { openTenants } from "./tenants.js";

afterEach(() => void jest.useRealTimers());

const receipt = rule({ name: "receipt", on: {}, key: () => [], send: email({ to: () => null, template: "notice" }) });

async function open(tenants: Config["tenants"], rest: Partial<Config> = {}) {
  const errors: string[] = [];
  const config = {
    sources: { resend: sources.resend(), connect: sources.stripe({ secret: "s", shared: true }) },
    rules: [receipt],
    templates: openTemplates(fileURLToPath(new URL("../../../../tests/configs/templates", import.meta.url))),
    from: "Shop <orders@shop.example>",
    mailers: { default: mailers.resend({ apiKey: "re_1" }) },
    tenants,
    ...rest,
  } as Config;
  const opened = await openTenants(config, { onError: (name, error) => errors.push(`${name}: ${error.message}`) });
  return { tenants: opened, errors };
}

/** A tenant function over a table that the test changes, with the clock in the test's hands. */
async function following(table: Record<string, TenantOptions>) {
  jest.useFakeTimers({ doNotFake: ["setImmediate"] });
  const list = jest.fn<TenantFunction>(async () => ({ ...table }));
  return { list, ...(await open(list)) };
}

describe("tenants in the config", () => {
  test("get the config's defaults, unless they have their own", async () => {
    const { tenants } = await open({ a: {}, b: { from: "b@b.example", locale: "de" } }, { locale: "en" });
    expect(tenants.get("a")).toMatchObject({ from: { name: "Shop", address: "orders@shop.example" }, locale: "en" });
    expect(tenants.get("b")).toMatchObject({ from: { address: "b@b.example" }, locale: "de" });
    expect(await tenants.find("constructor")).toBeUndefined();
  });

  test.each<[object, string]>([
    [{ secrets: { resend: " " } }, 'source "resend": The secret #1 is empty'],
    [{ secrets: { resend: undefined } }, 'Its secret for "resend" is undefined'],
    [
      { secrets: { resend: env("ONCEPOST_TEST_UNSET") } },
      'source "resend": The environment variable ONCEPOST_TEST_UNSET',
    ],
    [{ secrets: { resend: "not base64!" } }, 'source "resend": secret #1: It is not "whsec_" followed by base64'],
    [{ secrets: { stirpe: "x" } }, 'It has a secret for "stirpe", which is not a source'],
    [{ secret: "x" }, '"secret" is not an option'],
    [{ accounts: { resend: "x" } }, 'It has an account at "resend", not a shared source'],
    [{ from: "nobody" }, "from: Not an email address"],
    [{ templates: { notice: { subject: "{% if %}" } } }, 'rule "receipt"'],
    [{ timeZone: "Mars/Olympus" }, "locale or timeZone"],
    [
      { mailers: { default: mailers.resend({ apiKey: env("ONCEPOST_TEST_UNSET") }) } },
      'rule "receipt": The environment',
    ],
  ])("stop start-up with %j", async (options, message) => {
    const failure = { name: "ConfigError", message: expect.stringContaining(`Tenant "a": ${message}`) };
    await expect(open({ a: options })).rejects.toMatchObject(failure);
  });

  test("stop start-up without a sender, or with one account between two", async () => {
    await expect(open({ a: {} }, { from: undefined })).rejects.toThrow('no "from" is set');
    const accounts = { connect: "acct_1" };
    await expect(open({ a: { accounts }, b: { accounts } })).rejects.toThrow('"a" and "b" have the same account');
  });

  test("stop start-up with one secret at two URLs", async () => {
    const secrets = { resend: "whsec_c2FtZQ==" };
    await expect(open({ a: { secrets }, b: { secrets } })).rejects.toThrow('secret for "resend" as the tenant "a"');
    await expect(open({ a: { secrets }, b: { secrets: { connect: secrets.resend } } })).rejects.toThrow("same secret");
    await expect(open({ a: { secrets: { connect: "s" } } })).rejects.toThrow('"connect" as the shared URL');
  });
});

describe("tenants from a function", () => {
  test("a broken one disables only itself, is reported once, and works again once mended", async () => {
    const table = { good: {}, bad: { from: "nobody" } };
    const { tenants, errors } = await following(table);
    expect([...tenants.all()].map(({ name }) => name)).toEqual(["good"]);
    await expect(tenants.find("bad")).rejects.toThrow("Not an email address");
    expect(errors).toEqual([expect.stringMatching(/^bad: Tenant "bad": from/)]);
    table.bad = { from: "bad@shop.example" };
    await jest.advanceTimersByTimeAsync(1001);
    expect(await tenants.find("bad")).toMatchObject({ name: "bad" });
  });

  test("a refresh adds, changes and removes, and a failed one changes nothing", async () => {
    const table: Record<string, TenantOptions> = { a: {}, b: {} };
    const { tenants, list, errors } = await following(table);
    Object.assign(table, { a: { locale: "fr" }, c: {} });
    delete table.b;
    list.mockRejectedValueOnce(new Error("database down"));
    await jest.advanceTimersByTimeAsync(60_001);
    expect([...tenants.all()].map(({ name }) => name)).toEqual(["a", "b"]);
    expect(errors).toEqual(["*: The tenant function failed: database down"]);
    await jest.advanceTimersByTimeAsync(1001);
    expect([...tenants.all()].map(({ name, locale }) => [name, locale])).toEqual([
      ["a", "fr"],
      ["c", undefined],
    ]);
  });

  test("many requests for a new one share a look-up, by name or by account", async () => {
    const table: Record<string, TenantOptions> = {};
    const { tenants, list } = await following(table);
    Object.assign(table, { a: {}, b: { accounts: { connect: ["acct_1", "acct_2"] } } });
    const found = await Promise.all(Array.from({ length: 200 }, () => tenants.find("a")));
    expect(new Set(found.map((tenant) => tenant?.name))).toEqual(new Set(["a"]));
    const owners = await tenants.findByAccount("connect", [["acct_9", "acct_2"], ["ACCT_2"], [], ["acct_1"]]);
    expect(owners.map((tenant) => tenant?.name)).toEqual(["b", undefined, undefined, "b"]);
    expect(list).toHaveBeenCalledTimes(3);
  });

  test("made-up names cause a bounded number of look-ups, and the rest cannot be told", async () => {
    const { tenants, list } = await following({ a: {} });
    const results = await Promise.allSettled(Array.from({ length: 500 }, (_, n) => tenants.find(`guess-${n}`)));
    expect(list).toHaveBeenCalledTimes(1 + 50);
    expect(results.filter(({ status }) => status === "rejected")).toHaveLength(450);
    expect(await tenants.find("a")).toBeDefined();
  });

  test("a look-up that hangs, throws or gives a list is a failure, not an absence", async () => {
    const { tenants, list } = await following({});
    list.mockReturnValueOnce(new Promise(() => {})).mockRejectedValueOnce(new Error("down"));
    list.mockResolvedValueOnce([] as never);
    const hung = expect(tenants.find("a")).rejects.toThrow("no answer in 1500 ms");
    await jest.advanceTimersByTimeAsync(1500);
    await hung;
    await expect(tenants.find("b")).rejects.toThrow("down");
    await expect(tenants.find("c")).rejects.toThrow("an object of tenants by name");
  });

  test("an account that two claim is given to neither", async () => {
    const accounts = { connect: "acct_1" };
    const { tenants } = await following({ a: { accounts }, b: { accounts } });
    await expect(tenants.findByAccount("connect", [["acct_1"]])).rejects.toThrow("the same account");
    expect([...tenants.all()]).toHaveLength(2);
  });

  test("one that has another's secret is disabled, until the other gives it up", async () => {
    const secrets = { resend: "whsec_c2FtZQ==" };
    const table: Record<string, TenantOptions> = { a: { secrets }, b: { secrets } };
    const { tenants, errors } = await following(table);
    await jest.advanceTimersByTimeAsync(60_001);
    expect([...tenants.all()].map(({ name }) => name)).toEqual(["a"]);
    expect(errors).toEqual([expect.stringMatching(/^b: .*the same secret/)]);
    table.a = {};
    await jest.advanceTimersByTimeAsync(60_001);
    expect([...tenants.all()]).toHaveLength(2);
  });

  test("10,000 are served", async () => {
    const entries = Array.from({ length: 10_000 }, (_, n) => [`t${n}`, { accounts: { connect: `acct_${n}` } }]);
    const { tenants } = await open(async () => Object.fromEntries(entries));
    tenants.close();
    expect([...tenants.all()]).toHaveLength(10_000);
    expect(await tenants.findByAccount("connect", [["acct_9999"]])).toMatchObject([{ name: "t9999" }]);
  });
});
