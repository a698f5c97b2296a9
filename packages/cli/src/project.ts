import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { parseEnv } from "node:util";
import { ConfigError } from "@oncepost/core/config/error";
import { setting } from "@oncepost/runtime/service/settings";
import type { Command } from "commander";

export function configPath(): string {
  return resolve(setting("ONCEPOST_CONFIG") ?? "oncepost.config.ts");
}

export function existingConfigPath(): string {
  const file = configPath();
  if (!existsSync(file)) throw new ConfigError(`There is no config at ${file}. Run "oncepost init", or pass --config.`);
  return file;
}

/** The variables of the `.env` file beside the config. */
export function dotEnv(): NodeJS.ProcessEnv {
  const file = join(dirname(configPath()), ".env");
  // The decoder drops a byte order mark, which would become part of the first name.
  return statSync(file, { throwIfNoEntry: false })?.isFile()
    ? parseEnv(new TextDecoder().decode(readFileSync(file)))
    : {};
}

/** Sets the variables that are not set yet. */
export function fillEnvironment(variables: NodeJS.ProcessEnv): void {
  for (const [name, value] of Object.entries(variables)) if (value !== undefined) process.env[name] ??= value;
}

/** Gives a command the project's variables. One that runs no service also finds the servers of `dev` or `npm start`. */
export async function enterProject(command: Command): Promise<void> {
  // It leaves `.env` to the services that it starts, so that a reload reads it afresh.
  if (command.name() === "dev") return;
  const variables = dotEnv();
  fillEnvironment({ ONCEPOST_DATA_DIR: variables.ONCEPOST_DATA_DIR });
  if (command.helpGroup() !== "Run:" && !setting("DATABASE_URL")) {
    const { defaultDataDir, runningStack } = await import("@oncepost/infra/stack/stack");
    fillEnvironment((await runningStack(defaultDataDir())) ?? {});
  }
  fillEnvironment(variables);
}
