import type { Command } from "commander";
import type { PreviewOptions } from "../preview.js";

export function addPreviewCommand(program: Command): void {
  program
    .command("preview")
    .helpGroup("Develop:")
    .description("render a rule's mail for a sample event, and send nothing")
    .argument("<rule>", "the rule's name")
    .option("--event <file>", "a webhook's JSON body (default: a sample of the rule's first type)")
    .option("--record <file>", "the record as JSON (default: load the one that the event names)")
    .option("--results <json>", "what HTTP steps would return, by step name")
    .option("--tenant <name>", "the tenant (default: the first)")
    .option("--source <name>", "the event's source (default: the rule's first)")
    .option("--type <type>", "the event's type")
    .option("--html <file>", "write the HTML body to this file")
    .option("--json", "print the whole result as JSON")
    .addHelpText("after", "\nExample:\n  oncepost preview receipt --record order.json --html receipt.html")
    .action(async (rule: string, options: PreviewOptions) => {
      const { preview } = await import("../preview.js");
      const text = await preview(rule, options);
      // The config may hold connections open, such as a SQL loader's pool.
      process.stdout.write(`${text}\n`, () => process.exit(0));
    });
}
