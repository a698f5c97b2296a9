import { describeError } from "@oncepost/core/config/error";

/** What one check came to. A failure means that work stops or can be lost, and a warning that it soon might. */
export interface Finding {
  status: "ok" | "warning" | "failure" | "skipped";
  message: string;
  /** What to do about a warning or a failure. */
  fix?: string;
}

export const ok = (message: string): Finding => ({ status: "ok", message });
export const skipped = (message: string): Finding => ({ status: "skipped", message });
export const warning = (message: string, fix: string): Finding => ({ status: "warning", message, fix });
export const failure = (message: string, fix: string): Finding => ({ status: "failure", message, fix });

/** The problems, or else one finding that says that all is well. */
export function problemsOr(fine: string, problems: readonly (Finding | false)[]): Finding[] {
  const found = problems.filter((one) => one !== false);
  return found.length > 0 ? found : [ok(fine)];
}

/** Gives up on time even when the work ignores its signal. */
export async function inTime<Result>(seconds: number, work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  const controller = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => {
      reject(new Error(`No answer in ${seconds} s.`));
      controller.abort();
    }, seconds * 1000);
  });
  return Promise.race([late, (async () => work(controller.signal))()]).finally(() => clearTimeout(timer));
}

/** Runs a check that asks a server. What it throws becomes a failure with this fix. */
export function asking(
  seconds: number,
  fix: string,
  check: (signal: AbortSignal) => Promise<Finding[]>,
): Promise<Finding[]> {
  return inTime(seconds, check).catch((error: unknown) => [failure(describeError(error), fix)]);
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** A few of the names, and how many more there are. */
export function tenantsNamed(names: readonly string[]): string {
  const shown = names.slice(0, 3).map((name) => JSON.stringify(name));
  const more = names.length > 3 ? ` and ${(names.length - 3).toLocaleString("en")} more` : "";
  return `${names.length === 1 ? "tenant" : "tenants"} ${shown.join(", ")}${more}`;
}

/** Keeps a report short however many tenants are at fault. */
export function firstFew(findings: readonly Finding[], most = 10): Finding[] {
  if (findings.length <= most) return [...findings];
  const rest = findings.slice(most);
  const level = rest.some(({ status }) => status === "failure") ? failure : warning;
  return [
    ...findings.slice(0, most),
    level(`And ${rest.length.toLocaleString("en")} more.`, "Mend those above, or pass --tenant."),
  ];
}
