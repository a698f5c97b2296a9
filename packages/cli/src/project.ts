import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { parseEnv } from "node:util";
import { ConfigError } from "@oncepost/core/config/error";
import { isServerSetting } from "@oncepost/infra/stack/server-settings";
import type { StackEnv } from "@oncepost/infra/stack/stack";
import { DEFAULT_PORTS, setting } from "@oncepost/runtime/service/settings";
import type { Command } from "commander";

function configPath(): string {
  return resolve(setting("ONCEPOST_CONFIG") ?? "oncepost.config.ts");
}

export function existingConfigPath(): string {
  const file = configPath();
  if (!existsSync(file)) throw new ConfigError(`There is no config at ${file}. Run "oncepost init", or pass --config.`);
  return file;
}

/** The variables of the `.env` file beside the config. */
function dotEnv(): NodeJS.ProcessEnv {
  const file = join(dirname(configPath()), ".env");
  // The decoder drops a byte order mark, which would become part of the first name.
  return statSync(file, { throwIfNoEntry: false })?.isFile()
    ? parseEnv(new TextDecoder().decode(readFileSync(file)))
    : {};
}

/** What `.env` says of servers may well be about production. Beside a local stack, these empty values mask it. */
export function maskedServers(): NodeJS.ProcessEnv {
  const names = Object.keys(dotEnv()).filter(isServerSetting);
  return Object.fromEntries(names.map((name) => [name, process.env[name] ?? ""]));
}

/** Sets the variables that are not set yet. */
function fillEnvironment(variables: NodeJS.ProcessEnv): void {
  for (const [name, value] of Object.entries(variables)) process.env[name] ??= value;
}

/** Gives a command the project's variables. One that runs no service also finds the servers of `dev` or `npm start`. */
export async function enterProject(command: Command): Promise<void> {
  const variables = dotEnv();
  fillEnvironment(
    Object.fromEntries(Object.entries(variables).filter(([name]) => /^ONCEPOST_(.*_DIR|MAILBOX_PORT)$/.test(name))),
  );
  // It leaves the rest to the services that it starts, so that a reload reads it afresh.
  if (command.name() === "dev") return;
  if (!runsServices(command)) await joinLocalStack();
  fillEnvironment(variables);
}

/** These have the real mailers, so they must not come upon the queue of `dev`. */
function runsServices(command: Command): boolean {
  return !command.parent?.parent && ["start", ...Object.keys(DEFAULT_PORTS)].includes(command.name());
}

async function joinLocalStack(): Promise<void> {
  const local = await localStack();
  if (local) fillEnvironment({ ...maskedServers(), ...(agreesWith(local) && local) });
}

/** A local stack runs here, but the shell names another installation's servers. */
export async function namesOtherServers(): Promise<boolean> {
  const local = await localStack();
  return local !== undefined && !agreesWith(local);
}

async function localStack(): Promise<StackEnv | undefined> {
  const { defaultDataDir, runningStack } = await import("@oncepost/infra/stack/stack");
  return runningStack(defaultDataDir());
}

/** A server that the shell names wins, and must not be paired with the rest of another installation. */
function agreesWith(local: StackEnv): boolean {
  return (["DATABASE_URL", "KAFKA_BROKERS"] as const).every(
    (name) => !setting(name) || setting(name) === local[name]?.trim(),
  );
}
