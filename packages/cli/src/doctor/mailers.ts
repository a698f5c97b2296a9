import { obtain } from "@oncepost/core/collections";
import { describeError } from "@oncepost/core/config/error";
import type { Mailer } from "@oncepost/core/effects/mailer";
import { ApiError } from "@oncepost/core/effects/mailers/api";
import { Semaphore } from "@oncepost/core/semaphore";
import type { Tenant } from "@oncepost/core/tenant";
import type { DoctorOptions } from "./doctor.js";
import { count, failure, firstFew, inTime, ok, skipped, tenantsNamed, warning, type Finding } from "./finding.js";

const AT_ONCE = 20;

interface Account {
  name: string;
  mailer: Mailer;
  tenants: Set<string>;
}

/** Tries each mail account's credentials once, however many tenants share it. It sends no mail. */
export async function checkMailers(
  tenants: readonly Tenant[],
  { accounts: most, timeout }: DoctorOptions,
): Promise<Finding[]> {
  const accounts = accountsOf(tenants);
  if (accounts.length === 0) return [skipped("No tenant has a mailer.")];
  const turns = new Semaphore(() => AT_ONCE);
  const tried = await Promise.all(accounts.slice(0, most).map((account) => turns.with(() => probe(account, timeout))));
  const having = (status: Finding["status"]): Finding[] => tried.filter((one) => one.status === status);
  const working = having("ok");
  const untried = accounts.length - tried.length;
  return [
    ...(working.length > 3 ? [ok(`${count(working.length, "account")} took their credentials.`)] : working),
    ...firstFew([...having("failure"), ...having("warning")]),
    ...having("skipped").slice(0, 3),
    ...(untried > 0
      ? [warning(`Not tried: ${count(untried, "more account")}.`, "Raise --accounts, or pass --tenant.")]
      : []),
  ];
}

/** The most used come first. */
function accountsOf(tenants: readonly Tenant[]): Account[] {
  const accounts = new Map<string, Account>();
  for (const tenant of tenants) {
    for (const [name, mailer] of Object.entries(tenant.mailers)) {
      obtain(accounts, identify(mailer), () => ({ name, mailer, tenants: new Set<string>() })).tenants.add(tenant.name);
    }
  }
  return [...accounts.values()].sort((one, other) => other.tenants.size - one.tenants.size);
}

/** Mailers that lack a credential count as one for each cause, which `probe` then reports. */
function identify(mailer: Mailer): string {
  try {
    return mailer.account();
  } catch (error) {
    return describeError(error);
  }
}

async function probe({ name, mailer, tenants }: Account, seconds: number): Promise<Finding> {
  const who = `"${name}" of ${tenantsNamed([...tenants])}`;
  try {
    mailer.account();
    if (!mailer.probe) return skipped(`${who} cannot be tried without sending.`);
    await inTime(seconds, (signal) => mailer.probe!(signal));
    return ok(`${who}: ${mailer.provider} took the credentials.`);
  } catch (error) {
    const message = `${who}: ${describeError(error)}`;
    if (error instanceof ApiError && error.refusal.status === 429) {
      return warning(message, "The account is at its limit, so its key was not judged. Try again later.");
    }
    return failure(message, "Check the mailer's credentials, and that this machine can reach the provider.");
  }
}
