import { obtain } from "@oncepost/core/collections";
import type { Config } from "@oncepost/core/config/config";
import { describeError } from "@oncepost/core/config/error";
import { withDefaults } from "@oncepost/core/config/tenant-check";
import { Directory } from "@oncepost/core/config/tenant-directory";
import { askWithin } from "@oncepost/core/config/tenants";
import type { Tenant, TenantOptions } from "@oncepost/core/tenant";
import type { DoctorOptions } from "./doctor.js";
import { count, failure, firstFew, problemsOr, tenantsNamed, warning, type Finding } from "./finding.js";

/** Checks each tenant as start-up does. It gives broken ones too, so that one fault does not hide their others. */
export async function checkTenants(
  config: Config,
  { tenant: only, timeout }: DoctorOptions,
): Promise<{ tenants: Tenant[]; findings: Finding[] }> {
  const list = config.tenants;
  let given: [string, TenantOptions][];
  try {
    const all =
      typeof list === "function" ? await askWithin(timeout * 1000, (signal) => list({ name: only, signal })) : list;
    given = Object.entries(all).filter(([name]) => only === undefined || name === only);
  } catch (error) {
    const fix = "Mend it or what it reads. If it is only slow, raise --timeout.";
    return { tenants: [], findings: [failure(`The tenant function failed: ${describeError(error)}`, fix)] };
  }
  if (given.length === 0) {
    const none =
      only === undefined
        ? warning("There is no tenant, so every webhook gets a 404.", "Add one to `tenants`.")
        : failure(`There is no ${tenantsNamed([only])}.`, "Check its spelling.");
    return { tenants: [], findings: [none] };
  }

  const faults = new Map<string, string[]>();
  const directory = new Directory(config, (name, { message }) =>
    obtain(faults, message.replace(`Tenant ${JSON.stringify(name)}: `, ""), () => []).push(name),
  );
  for (const [name, options] of given) directory.put(name, options, 0);
  const fix =
    typeof list === "function"
      ? "Mend what the tenant function gives. Until then, a broken tenant's webhooks get a 503."
      : "Mend the config or the variable. No service starts until then.";
  const failures = [...faults].map(([cause, names]) => failure(`For ${tenantsNamed(names)}: ${cause}`, fix));
  return {
    tenants: given.flatMap(([name, options]) => directory.named(name)?.tenant ?? salvage(config, name, options)),
    findings: problemsOr(`${count(given.length, "tenant")}, with all that the rules need.`, firstFew(failures)),
  };
}

function salvage(config: Config, name: string, options: TenantOptions): Tenant[] {
  try {
    return [withDefaults(config, name, options)];
  } catch {
    // Its fault is reported already.
    return [];
  }
}
