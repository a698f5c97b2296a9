import type { Config } from "@oncepost/core/config/config";
import { resend } from "@oncepost/core/effects/mailers/resend";
import type { TenantOptions } from "@oncepost/core/tenant";

/** The config, with every mailer replaced by one that sends to the mailbox's API. */
export function divertMail(config: Config, baseUrl: string): Config {
  const mailbox = resend({ baseUrl, apiKey: "mailbox", account: "mailbox" });

  function divert<Options extends Pick<TenantOptions, "mailers">>(options: Options): Options {
    return options?.mailers ? { ...options, mailers: mapValues(options.mailers, () => mailbox) } : options;
  }

  const { tenants } = config;
  return divert({
    ...config,
    tenants:
      typeof tenants === "function" ? async (ask) => mapValues(await tenants(ask), divert) : mapValues(tenants, divert),
  } satisfies Config);
}

function mapValues<Value>(record: Record<string, Value>, change: (value: Value) => Value): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value)]));
}
