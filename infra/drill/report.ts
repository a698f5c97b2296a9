import { groupBy } from "@oncepost/core/collections";
import { CHECKS, type Check, type CheckName } from "./findings.js";
import type { Struck } from "./schedule.js";

export interface Unknowns {
  /** Operations that are shown as unknown at the end. */
  unknown: number;
  /** Those of them whose mail never arrived. */
  unknownWithoutCopy: number;
}

export interface Report extends Unknowns {
  passed: boolean;
  seed: number;
  seconds: number;
  orders: number;
  /** Those answered 200. */
  deliveries: number;
  /** Those that got another answer or none, and were posted again. */
  retries: number;
  mails: number;
  faults: Struck[];
  checks: Record<CheckName, Check>;
}

const count = (value: number): string => value.toLocaleString("en-US");

export function faultLine({ fault, hit, recoverySeconds }: Struck): string {
  return `${fault} (${hit}), mail flowed after ${recoverySeconds.toFixed(1)} s`;
}

export function formatReport(report: Report): string {
  const { seed, seconds, orders, deliveries, retries, mails, unknown, unknownWithoutCopy, faults } = report;
  const recoveries = [...groupBy(faults, ({ fault }) => fault)]
    .sort(([one], [other]) => one.localeCompare(other))
    .map(
      ([name, all]) => `  ${name.padEnd(42)}${all.map((one) => one.recoverySeconds.toFixed(1).padStart(5)).join("")}`,
    );
  const checks = Object.entries(CHECKS).flatMap(([name, promise]) => {
    const { examined, violations, examples } = report.checks[name as CheckName];
    if (violations === 0) return `  ok    ${promise} (${count(examined)} examined)`;
    return [
      `  FAIL  ${promise} (${count(violations)} of ${count(examined)} wrong)`,
      ...examples.map((one) => `          ${one}`),
    ];
  });
  return [
    `Seed ${seed}: ${count(deliveries)} deliveries and ${count(faults.length)} faults in ${count(seconds)} s`,
    `${count(orders)} orders, ${count(retries)} deliveries retried, ${count(mails)} emails`,
    `${count(unknown)} shown as unknown, of which ${count(unknownWithoutCopy)} have no copy in the inbox`,
    ...(faults.length > 0 ? ["", "Seconds until new mail flowed on every partition:", ...recoveries] : []),
    "",
    ...checks,
    "",
    report.passed ? "PASSED" : "FAILED",
  ].join("\n");
}
