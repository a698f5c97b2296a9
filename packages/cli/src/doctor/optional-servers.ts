import { once } from "node:events";
import { registrySetting } from "@oncepost/runtime/service/registry";
import { setting } from "@oncepost/runtime/service/settings";
import { asking, ok, skipped, type Finding } from "./finding.js";

export async function checkRedis(seconds: number): Promise<Finding[]> {
  const url = setting("REDIS_URL");
  if (!url) return [skipped("REDIS_URL is not set, so each dispatcher keeps to rate limits by itself.")];
  const { Redis } = await import("ioredis");
  const fix = "Check that Redis is up, and REDIS_URL. Until then, each dispatcher keeps to rate limits by itself.";
  return asking(seconds, fix, async () => {
    if (!/^rediss?:\/\//.test(url)) throw new Error("REDIS_URL must start with redis:// or rediss://.");
    const redis = new Redis(url, { retryStrategy: () => null }).on("error", () => undefined);
    await once(redis, "ready");
    await redis.eval("return 1", 0).finally(() => redis.disconnect());
    return [ok("It answers, and runs scripts.")];
  });
}

export async function checkRegistry(seconds: number): Promise<Finding[]> {
  if (!setting("SCHEMA_REGISTRY_URL")) return [skipped("SCHEMA_REGISTRY_URL is not set.")];
  const fix = "Check that the registry is up, and SCHEMA_REGISTRY_URL. Only the analysts' topics wait for it.";
  return asking(seconds, fix, async (signal) => {
    const { host, auth } = registrySetting();
    const login = auth && Buffer.from(`${auth.username}:${auth.password}`).toString("base64");
    const response = await fetch(`${host}/subjects`, {
      headers: login ? { authorization: `Basic ${login}` } : {},
      signal,
    });
    if (!response.ok) throw new Error(`It answered ${response.status} when asked for its subjects.`);
    if (!Array.isArray(await response.json().catch(() => null)))
      throw new Error("What answers there is no schema registry.");
    return [ok("It answers.")];
  });
}
