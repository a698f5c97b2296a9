import { dirname } from "node:path";
import { checkConfig } from "@oncepost/core/config/check";
import type { Config } from "@oncepost/core/config/config";
import { ConfigError, describeError } from "@oncepost/core/config/error";
import * as oncepost from "@oncepost/core/index";
import { setting } from "@oncepost/runtime/service/settings";
import { createJiti } from "jiti";
import { divertMail } from "./dev/divert.js";
import { existingConfigPath } from "./project.js";

/** Loads and checks the user's config. Its "oncepost" is this very copy, wherever the file lives. */
export async function loadConfig(): Promise<Config> {
  const file = existingConfigPath();
  let exported: unknown;
  try {
    exported = await createJiti(import.meta.url, { virtualModules: { oncepost } }).import(file, { default: true });
  } catch (error) {
    throw new ConfigError(`Cannot load ${file}: ${describeError(error)}`, { cause: error });
  }
  const config = checkConfig(exported, dirname(file));
  const mailbox = setting("ONCEPOST_DIVERT_MAIL_TO");
  return mailbox ? divertMail(config, mailbox) : config;
}
