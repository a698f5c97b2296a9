import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { checkConfig } from "@oncepost/core/config/check";
import type { Config } from "@oncepost/core/config/config";
import { ConfigError, describeError } from "@oncepost/core/config/error";
import * as oncepost from "@oncepost/core/index";
import { setting } from "@oncepost/runtime/service/settings";
import { createJiti } from "jiti";

export function configPath(): string {
  return resolve(setting("ONCEPOST_CONFIG") ?? "oncepost.config.ts");
}

/** Loads and checks the user's config. Its "oncepost" is this very copy, wherever the file lives. */
export async function loadConfig(): Promise<Config> {
  const file = configPath();
  if (!existsSync(file)) throw new ConfigError(`There is no config at ${file}. Run "oncepost init", or pass --config.`);
  let exported: unknown;
  try {
    exported = await createJiti(import.meta.url, { virtualModules: { oncepost } }).import(file, { default: true });
  } catch (error) {
    throw new ConfigError(`Cannot load ${file}: ${describeError(error)}`, { cause: error });
  }
  return checkConfig(exported, dirname(file));
}
