import { InvalidArgumentError, type Command } from "commander";
import type { DrillOptions } from "../drill.js";

const EXAMPLES = `
It uses none of your config or servers, and sends no real mail. It exits with 0 only if every check holds.

Examples:
  oncepost drill
  oncepost drill --seed 1 --deliveries 1000000 --faults 200 --json`;

function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

export function addDrillCommand(program: Command): void {
  program
    .command("drill")
    .helpGroup("Develop:")
    .description("break a throwaway local installation under load, and check that each email went out exactly once")
    .option("--seed <number>", "repeats a run's orders and faults (default: a new one)", wholeNumber(0, 2 ** 32 - 1))
    .option("--deliveries <count>", "post at least this many webhooks", wholeNumber(1, 10_000_000), 20_000)
    .option("--faults <count>", "how many to inject; each 25 hold every kind", wholeNumber(0, 2000), 25)
    .option("--only <text>", "keep to the faults whose name has this text, such as kill or Postgres")
    .option("--session <ms>", "the consumers' KAFKA_SESSION_TIMEOUT_MS (default: 6000)", wholeNumber(1000, 10_000))
    .option("--json", "print the report as JSON")
    .addHelpText("after", EXAMPLES)
    .action(async (options: DrillOptions) => {
      const { runDrill } = await import("../drill.js");
      process.exitCode = await runDrill(options);
    });
}
