import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import { env, file, liveSecrets, secret } from "./secrets.js";

const folder = mkdtempSync(join(tmpdir(), "oncepost-secrets-"));
afterAll(() => rmSync(folder, { recursive: true }));

function written(name: string, content: string) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

test("a file saved on Windows gives each line, with its name and end date", () => {
  const lines = ["\ufeff# rotated", "new one ", "", "#old== name=old until=2030-01-01", "gone until=2020-01-01T10:00Z"];
  const path = written("several", lines.join("\r\n"));
  const first = { name: `${path}:2`, value: "new one" };
  expect(liveSecrets(file(path), Date.parse("2029-12-31T23:59Z")).live).toEqual([
    first,
    { name: "old", value: "#old==" },
  ]);
  expect(liveSecrets(file(path), Date.parse("2030-01-01T00:00Z")).live).toEqual([first]);
  expect(file(path).value()).toBe("new one");
});

test("a PEM key is one secret", () => {
  const pem = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----";
  expect(file(written("pem", `${pem}\n`)).value()).toBe(pem);
});

test("a secret that cannot be read is named, and does not stop the others", () => {
  const { live, fault } = liveSecrets([env("ONCEPOST_TEST_UNSET"), "plain"], Date.now());
  expect(live).toEqual([{ name: "#2", value: "plain" }]);
  expect(String(fault)).toContain("ONCEPOST_TEST_UNSET is empty or not set");
  expect(() => file(written("empty", " \n")).value()).toThrow("is empty");
  expect(() => file(join(folder, "absent")).value()).toThrow("absent cannot be read");
});

test("one that has ended need not be set", () => {
  expect(liveSecrets(env("ONCEPOST_TEST_UNSET", { until: "2020-01-01" }), Date.now())).toEqual({ live: [] });
});

test.each(["01/02/2027", "soon", "2027-13-45"])("the end date %s is refused", (until) => {
  expect(() => env("A", { until })).toThrow("end date of the secret A is not a date");
});

test("printing a secret does not show its value", () => {
  const held = secret("current", "hunter2");
  expect(inspect(held) + JSON.stringify(held)).not.toContain("hunter2");
});
