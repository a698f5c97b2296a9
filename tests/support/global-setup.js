// Starts one stack for the whole run, on its own ports and data. Servers named in the environment are used instead.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { startStack } from "@oncepost/infra/stack/stack";

/** Whether every path on the command line lies in a workspace whose tests need no servers. */
function onlyServerless({ nonFlagArgs, rootDir }) {
  const serverless = (path) => /^(packages\/core|schemas|infra\/fakes)(\/|$)/.test(relative(rootDir, path));
  return nonFlagArgs.length > 0 && nonFlagArgs.every(serverless);
}

export default async function setup(config) {
  if (onlyServerless(config)) return;
  const dataDir = mkdtempSync(join(tmpdir(), "oncepost-test-"));
  process.once("exit", () => rmSync(dataDir, { recursive: true, force: true, maxRetries: 5 }));
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(130));

  const needs = ["kafka", "postgres", "redis", "registry"];
  // Nobody kills this broker, so a busy machine should never make it look dead.
  const kafka = { "broker.session.timeout.ms": 60_000 };
  const stack = await startStack({ dataDir, needs, kafka, postgres: { max_connections: 500 }, log: console.error });
  await stack.registryReady;
  Object.assign(process.env, stack.env);
  globalThis.oncepostStack = stack;
}
