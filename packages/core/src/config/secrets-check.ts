import { own } from "../collections.js";
import type { Config } from "./config.js";
import { ConfigError } from "./error.js";

/** Providers do not sign our URL, so a delivery is valid for every tenant whose URL takes its secret. */
export function checkSecretsApart({ sources, tenants }: Config): void {
  for (const [name, source] of Object.entries(sources)) {
    if (source.secret === undefined || source.shared || source.signs === "url") continue;
    const several =
      typeof tenants === "function" || Object.values(tenants).filter((one) => !own(one?.secrets, name)).length > 1;
    if (several)
      throw new ConfigError(`The secret of the source "${name}" would serve several tenants, ${crossing(name)}`);
  }
}

/** What follows from one secret at two URLs, and how to mend it. */
export function crossing(source: string): string {
  return (
    "so a delivery for one could be posted to another's URL. Give each tenant a secret of its own, in " +
    `secrets: { ${source}: … }. If the provider has one secret for all, set shared: true and post to /hooks/${source}.`
  );
}
