import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { ConfigError, describeError } from "@oncepost/core/config/error";
import type { Service } from "@oncepost/runtime/service/service";
import { setting } from "@oncepost/runtime/service/settings";
import type { Redis } from "ioredis";

const TIMEOUT_MS = 1000;
/** After a failure, so that a Redis that hangs costs one timeout in this long. */
const REST_MS = 5000;
/** An instance that has not reported for this long is dead, and its calls no longer count. */
export const REPORT_LASTS_MS = 5000;

/** Where one instance stands with one account. */
interface Standing {
  /** Its calls in flight, and how many more it would start now. */
  calls: number;
  wanted: number;
  concurrency: number;
  /** The least time between calls, and how much of a late start may be made up. */
  gapMs: number;
  slackMs: number;
  /** How long the provider has just told everyone to wait. */
  holdMs: number;
}

interface Grant {
  calls: number;
  /** Until the rate allows another call. */
  waitMs: number;
}

/** One account's part of the shared limits. */
export interface Share {
  available(): boolean;
  /** Reports this instance's calls and asks for more, in one round trip. Undefined when Redis fails. */
  exchange(standing: Standing): Promise<Grant | undefined>;
}

/**
 * One hash for each account: `next` is when a call may start, `gap` serves an instance that has yet to learn the rate,
 * and each other field is an instance's "calls demand time". Each report replaces the last, so a lost one leaks
 * nothing. Redis's clock is the only one read.
 */
const EXCHANGE = `
  local me, calls, wanted, concurrency = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
  local gap, slack, hold = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
  local time = redis.call('TIME')
  local now = time[1] * 1000 + time[2] / 1000
  local next, others, rivals = 0, 0, 1

  local fields = redis.call('HGETALL', KEYS[1])
  for i = 1, #fields, 2 do
    if fields[i] == 'next' then
      next = tonumber(fields[i + 1])
    elseif fields[i] == 'gap' then
      if gap == 0 then gap = tonumber(fields[i + 1]) end
    elseif fields[i] ~= me then
      local theirs, unmet, at = string.match(fields[i + 1], '(%S+) (%S+) (%S+)')
      if now - at > ${REPORT_LASTS_MS} then
        redis.call('HDEL', KEYS[1], fields[i])
      else
        others = others + theirs
        if tonumber(unmet) > 0 then rivals = rivals + 1 end
      end
    end
  end

  if hold > 0 then next = math.max(next, now + hold) end
  local room = math.min(wanted, concurrency - others - calls, math.ceil(concurrency / rivals) - calls)
  local granted = 0
  while granted < room and next <= now do
    granted = granted + 1
    next = math.max(next, now - slack) + gap
  end

  local report = string.format('%d %d %.0f', calls + granted, wanted - granted, now)
  redis.call('HSET', KEYS[1], 'next', string.format('%.3f', next), 'gap', string.format('%.6f', gap), me, report)
  local wait = math.max(0, math.ceil(next - now))
  redis.call('PEXPIRE', KEYS[1], wait + ${REPORT_LASTS_MS})
  return {granted, wait}`;

type Scripted = Redis & { exchange(key: string, instance: string, ...numbers: number[]): Promise<[number, number]> };

/** Lets all dispatchers keep to one limit for each account. It holds nothing that cannot be lost. */
export class SharedLimits {
  readonly #redis: Scripted;
  readonly #log: Service["log"];
  readonly #instance = randomUUID();
  #failedAt: number | undefined;

  /** Undefined when there is no Redis. Start-up does not wait long for one that is down. */
  static async open(service: Pick<Service, "log" | "onStop">): Promise<SharedLimits | undefined> {
    const url = setting("REDIS_URL");
    if (!url) return undefined;
    if (!/^rediss?:\/\//.test(url)) throw new ConfigError("REDIS_URL must start with redis:// or rediss://.");
    const { Redis } = await import("ioredis");
    const redis = new Redis(url, {
      commandTimeout: TIMEOUT_MS,
      enableOfflineQueue: false,
      enableAutoPipelining: true,
      maxRetriesPerRequest: 0,
      retryStrategy: () => 500,
      scripts: { exchange: { lua: EXCHANGE, numberOfKeys: 1 } },
    });
    service.onStop(() => redis.disconnect());
    const limits = new SharedLimits(redis as Scripted, service.log);
    await once(redis, "ready", { signal: AbortSignal.timeout(3 * TIMEOUT_MS) }).catch(() => undefined);
    return limits;
  }

  private constructor(redis: Scripted, log: Service["log"]) {
    this.#redis = redis.on("error", (error) => this.#fail(error));
    this.#log = log;
  }

  shareOf(account: string): Share {
    return { available: () => this.#available(), exchange: (standing) => this.#exchange(account, standing) };
  }

  #available(): boolean {
    return this.#redis.status === "ready" && (this.#failedAt === undefined || Date.now() > this.#failedAt + REST_MS);
  }

  async #exchange(account: string, standing: Standing): Promise<Grant | undefined> {
    const { calls, wanted, concurrency, gapMs, slackMs, holdMs } = standing;
    try {
      const numbers = [calls, wanted, concurrency, gapMs, slackMs, holdMs];
      const [granted, waitMs] = await this.#redis.exchange(`oncepost:limits:${account}`, this.#instance, ...numbers);
      if (this.#failedAt !== undefined) this.#log.info("Redis is back, and limits are shared again.");
      this.#failedAt = undefined;
      return { calls: granted, waitMs };
    } catch (error) {
      this.#fail(error);
      return undefined;
    }
  }

  #fail(error: unknown): void {
    if (this.#failedAt === undefined) {
      this.#log.warn(`Redis is unavailable, so this instance keeps to the limits by itself: ${describeError(error)}`);
    }
    this.#failedAt = Date.now();
  }
}
