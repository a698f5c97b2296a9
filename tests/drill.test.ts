import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { text } from "node:stream/consumers";
import { everyFault } from "@oncepost/infra/drill/faults";
import { Random } from "@oncepost/infra/drill/random";
import { schedule } from "@oncepost/infra/drill/schedule";
import { CLI } from "./support/system.js";

const KINDS = everyFault(new Random(0, "names")).map(({ name }) => name);

/** From a folder with no config, and with settings that would break any service that heeded them. */
async function oncepostDrill(...args: string[]) {
  const env = { ...process.env, KAFKA_TLS: "true", ONCEPOST_TOPIC_PREFIX: "elsewhere", PGSSLMODE: "require" };
  const child = spawn(process.execPath, [CLI, "drill", ...args], { cwd: tmpdir(), env, timeout: 580_000 });
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { stdout, stderr, code };
}

test("a short drill through every kind of fault loses nothing and doubles nothing", async () => {
  const args = ["--seed=1", "--deliveries=4000", `--faults=${KINDS.length}`, "--session=3000", "--json"];
  const { stdout, stderr, code } = await oncepostDrill(...args);
  expect(stderr).toContain("Judging");
  const report = JSON.parse(stdout);

  for (const [name, { examined, examples }] of Object.entries(report.checks)) {
    expect({ name, examples }).toEqual({ name, examples: [] });
    expect(examined).toBeGreaterThan(0);
  }
  expect([code, report.passed, report.seed]).toEqual([0, true, 1]);
  expect(report.deliveries).toBeGreaterThanOrEqual(4000);
  expect(report.faults.map(({ fault }) => fault).sort()).toEqual(KINDS.toSorted());
  // The faults were felt.
  expect(report.retries).toBeGreaterThan(0);
  expect(report.unknown).toBeGreaterThan(0);
  expect(existsSync(/ in (\S+)$/m.exec(stderr)![1])).toBe(false);
}, 600_000);

test("the seed fixes the schedule, and each kind of fault comes equally often", () => {
  const names = (seed) => schedule({ seed, faults: 8 * KINDS.length }).map(({ name }) => name);
  expect(names(7)).toEqual(names(7));
  expect(names(7)).not.toEqual(names(8));
  expect(names(7).sort()).toEqual(Array(8).fill(KINDS).flat().sort());
});

test.each(["--deliveries=0", "--deliveries=1e6", "--faults=2001", "--seed=abc"])("%s is refused", async (option) => {
  const { code, stderr } = await oncepostDrill(option);
  expect(code).toBe(1);
  expect(stderr).toMatch(/Give a whole number from \d+ to \d+/);
});
