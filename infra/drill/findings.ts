export const CHECKS = {
  stored: "every acknowledged event is stored",
  decided: "each event was decided once, or is a dead letter",
  ordered: "events of one resource were decided in order",
  once: "no recipient has two copies",
  arrived: "every due email arrived or, without a key, is shown as unknown",
  wanted: "no email arrived that was not due",
  recorded: "each operation's state agrees with the inbox",
  projected: "each projection agrees with the feedback that was posted",
  rebuilt: "projections equal a rebuild",
  recovered: "mail flowed after every fault, and nothing died or stuck",
};
export type CheckName = keyof typeof CHECKS;

const EXAMPLES = 20;

export interface Check {
  /** How many things it looked at, and how many of them were wrong. */
  examined: number;
  violations: number;
  examples: string[];
}

export class Findings {
  readonly checks = Object.fromEntries(
    Object.keys(CHECKS).map((name): [string, Check] => [name, { examined: 0, violations: 0, examples: [] }]),
  ) as Record<CheckName, Check>;

  /** Counts one thing examined. `problem` is asked only if it does not hold. */
  expect(name: CheckName, holds: boolean, problem: () => string): void {
    const check = this.checks[name];
    check.examined++;
    if (!holds && ++check.violations <= EXAMPLES) check.examples.push(problem());
  }
}
