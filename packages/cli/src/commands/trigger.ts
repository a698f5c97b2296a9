import type { Command } from "commander";
import type { TriggerOptions } from "../trigger.js";

const EXAMPLES = `
Examples:
  oncepost trigger stripe payment_intent.succeeded --set data.object.metadata.order_id=1042
  oncepost trigger github issues.opened --file issue.json --tenant acme
  oncepost trigger stripe charge.refunded --id evt_1    (twice, to see a duplicate)`;

export function addTriggerCommand(program: Command): void {
  const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];
  program
    .command("trigger")
    .helpGroup("Develop:")
    .description("sign a sample event or a file as its provider would, and post it to the ingress")
    .argument("<source>", "the source's name in the config")
    .argument("<type>", "the event's type, such as payment_intent.succeeded")
    .option("-t, --tenant <name>", "whose URL and secret to use (default: the only tenant)")
    .option("-f, --file <path>", "the body to send in place of a sample; - reads standard input")
    .option("-s, --set <path=text>", "change a field of the body; path:=JSON for a number or object", collect)
    .option("-H, --header <name: value>", "add a header", collect)
    .option("--id <id>", "the event's id (default: a new one, or the file's own)")
    .option("--key <path>", "a file with the secret or private key to sign with (default: the config's)")
    .option("--url <url>", "where the ingress is (default: this machine, at ONCEPOST_INGRESS_PORT)")
    .addHelpText("after", EXAMPLES)
    .action(async (source: string, type: string, options: TriggerOptions) => {
      const { trigger } = await import("../trigger.js");
      process.exit((await trigger(source, type, options)) ? 0 : 1);
    });
}
