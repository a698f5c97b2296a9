import { own } from "../collections.js";
import { OWN_SOURCE } from "../projections/feedback.js";
import { areSeveral, type Config } from "./config.js";
import { ConfigError } from "./error.js";

/** The mistakes that lie between the sources and the options for feedback and backfill. */
export function checkFeedbackOptions({ sources, tenants, backfill = {} }: Config): void {
  if (Object.hasOwn(sources, OWN_SOURCE)) {
    throw new ConfigError(`A source cannot be named "${OWN_SOURCE}": look-ups and unsubscribe links have that name.`);
  }
  for (const [name, archive] of Object.entries(backfill)) {
    const source = own(sources, name);
    if (!source) {
      throw new ConfigError(
        `backfill names "${name}", which is not a source. The sources are: ${Object.keys(sources).join(", ")}.`,
      );
    }
    if (archive?.provider !== source.provider) {
      throw new ConfigError(
        `backfill.${name} lists ${archive?.provider}'s events, but the source is ${source.provider}.`,
      );
    }
    if (areSeveral(tenants) && !source.shared && !archive.perTenant) {
      throw new ConfigError(
        `backfill.${name} lists the same events for every tenant, so one tenant would get another's. Make its apiKey a function of the tenant.`,
      );
    }
    if (source.shared && archive.perTenant && !archive.byAccount) {
      throw new ConfigError(
        `backfill.${name} has one list for all tenants, so its options cannot be functions of the tenant.`,
      );
    }
  }
}
