import { obtain } from "@oncepost/core/collections";
import type { Config } from "@oncepost/core/config/config";
import { describeError } from "@oncepost/core/config/error";
import { liveSecrets, type Secrets } from "@oncepost/core/config/secrets";
import { checkSecrets, secretsFor } from "@oncepost/core/config/tenant-check";
import type { Source } from "@oncepost/core/sources/source";
import type { Tenant } from "@oncepost/core/tenant";
import { count, failure, firstFew, problemsOr, skipped, tenantsNamed, warning, type Finding } from "./finding.js";

const NOTICE_DAYS = 14;
const DAY_MS = 86_400_000;

/** Whether each endpoint can verify a delivery, now and for the next two weeks. */
export function checkSourceSecrets({ sources }: Config, tenants: readonly Tenant[]): Finding[] {
  const problems = new Map<string, { finding: Finding; names: string[] }>();
  let endpoints = 0;
  function check(name: string, source: Source, secrets: Secrets | undefined, tenant?: string): void {
    if (secrets === undefined) return;
    endpoints++;
    const finding = problemWith(name, source, secrets);
    if (finding)
      obtain(problems, finding.message, () => ({ finding, names: [] })).names.push(...(tenant ? [tenant] : []));
  }
  for (const [name, source] of Object.entries(sources)) {
    if (source.shared) check(name, source, source.secret ?? []);
    for (const tenant of tenants) check(name, source, secretsFor(tenant, name, source), tenant.name);
  }
  if (endpoints === 0) return [skipped("No endpoint has a secret to check.")];
  const findings = [...problems.values()].map(({ finding, names }) => ({
    ...finding,
    message: `For ${names.length > 0 ? tenantsNamed(names) : "all tenants"}: ${finding.message}`,
  }));
  return problemsOr(
    `${count(endpoints, "endpoint")}, with a well-formed secret for the next ${NOTICE_DAYS} days.`,
    firstFew(findings),
  );
}

function problemWith(name: string, source: Source, secrets: Secrets): Finding | undefined {
  try {
    checkSecrets(name, source, secrets);
  } catch (error) {
    return failure(describeError(error), "Give it the signing secret that the provider shows for this endpoint.");
  }
  const endsWithin = (days: number): boolean => liveSecrets(secrets, Date.now() + days * DAY_MS).live.length === 0;
  if (!endsWithin(NOTICE_DAYS)) return undefined;
  let days = 1;
  while (!endsWithin(days)) days++;
  return warning(
    `source "${name}": Its last secret ends within ${count(days, "day")}, and then every delivery is refused.`,
    "Add the provider's next secret beside it, or move its `until`.",
  );
}
