import type { Config } from "@oncepost/core/config/config";
import { describeError } from "@oncepost/core/config/error";
import { loadConfig } from "../load-config.js";
import { count, failure, inTime, ok, skipped, type Finding } from "./finding.js";
import { checkKafka } from "./kafka.js";
import { checkMailers } from "./mailers.js";
import { checkRedis, checkRegistry } from "./optional-servers.js";
import { checkPostgres } from "./postgres.js";
import { checkSourceSecrets } from "./secrets.js";
import { checkTenants } from "./tenants.js";

export interface DoctorOptions {
  tenant?: string;
  accounts: number;
  /** Seconds. */
  timeout: number;
}

const CONFIG_SECONDS = 60;

/** Runs every check that can run, and gives the findings by area. */
export async function examine(options: DoctorOptions): Promise<Record<string, Finding[]>> {
  const { timeout } = options;
  // These come first: they can keep the CPU busy for seconds, which must not count against a server.
  const { config, finding } = await checkConfig();
  const known = config && (await checkTenants(config, options));
  const unchecked = [skipped("Not checked, since the config does not load.")];
  const secrets = known ? checkSourceSecrets(config, known.tenants) : unchecked;

  const [{ postgres, incidents }, kafka, redis, registry, mailers] = await Promise.all([
    checkPostgres(config, timeout),
    checkKafka(config, timeout),
    checkRedis(timeout),
    checkRegistry(timeout),
    known ? checkMailers(known.tenants, options) : unchecked,
  ]);
  const tenants = known?.findings ?? unchecked;
  return { config: [finding], tenants, secrets, mailers, postgres, incidents, kafka, redis, registry };
}

async function checkConfig(): Promise<{ config?: Config; finding: Finding }> {
  try {
    const config = await inTime(CONFIG_SECONDS, loadConfig);
    const sources = count(Object.keys(config.sources).length, "source");
    return { config, finding: ok(`It loads, with ${sources} and ${count(config.rules.length, "rule")}.`) };
  } catch (error) {
    return { finding: failure(describeError(error), "Mend the config. No service starts until it loads.") };
  }
}
