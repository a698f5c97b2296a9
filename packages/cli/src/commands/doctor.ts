import { InvalidArgumentError, type Command } from "commander";
import type { DoctorOptions } from "../doctor/doctor.js";

export function addDoctorCommand(program: Command): void {
  program
    .command("doctor")
    .helpGroup("Inspect:")
    .description("check the config, servers, topics and credentials, and change nothing")
    .option("-t, --tenant <name>", "check only this tenant's secrets and mailers")
    .option("--accounts <count>", "the most mail accounts to try, the most used first", upTo(100_000), 20)
    .option("--timeout <seconds>", "how long to wait for each server", upTo(600), 5)
    .option("--json", "print the findings, for scripts")
    .addHelpText(
      "after",
      "\nIt exits with 1 if a check fails. Warnings leave it at 0.\n\nExamples:\n  oncepost doctor\n  oncepost doctor --tenant shop --json",
    )
    .action(async (options: DoctorOptions & { json?: boolean }) => {
      const [{ examine }, { report }] = await Promise.all([
        import("../doctor/doctor.js"),
        import("../doctor/report.js"),
      ]);
      const { ok, text } = report(await examine(options), options.json);
      // A server that never answered still holds its socket open.
      process.stdout.write(`${text}\n`, () => process.exit(ok ? 0 : 1));
    });
}

function upTo(most: number): (text: string) => number {
  return (text) => {
    if (/^[1-9]\d*$/.test(text) && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from 1 to ${most}.`);
  };
}
