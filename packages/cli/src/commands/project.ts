import type { Command } from "commander";
import type { DevOptions } from "../dev/dev.js";
import { stopSignal } from "../stop-signal.js";

export function addProjectCommands(program: Command): void {
  program.commandsGroup("Develop:");
  program
    .command("init")
    .description("write a config, a template and a rule test to start from")
    .argument("[folder]", "where to write them", ".")
    .action(async (folder: string) => {
      const { init } = await import("../init.js");
      init(folder);
    });

  program
    .command("dev")
    .description("run on local servers, catch the mail in a mailbox, and reload when a file changes")
    .option("--send", "use the config's own mailers, so that mail really goes out")
    .option("--registry", "also run a schema registry, for the analysts' topics")
    .addHelpText("after", "\nThen, in another terminal:\n  oncepost trigger stripe payment_intent.succeeded")
    .action(async (options: DevOptions) => {
      const { dev } = await import("../dev/dev.js");
      await dev(options, stopSignal);
      process.exit(0);
    });
}
