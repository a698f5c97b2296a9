import { readFileSync } from "node:fs";
import { ConfigError } from "@oncepost/core/config/error";
import { Command } from "commander";
import { addDoctorCommand } from "./commands/doctor.js";
import { addDrillCommand } from "./commands/drill.js";
import { addAdministerCommands } from "./commands/administer.js";
import { addInspectCommands } from "./commands/inspect.js";
import { addFeedbackCommands } from "./commands/feedback.js";
import { addPreviewCommand } from "./commands/preview.js";
import { addProjectCommands } from "./commands/project.js";
import { addJobCommands } from "./commands/jobs.js";
import { addRecoverCommands } from "./commands/recover.js";
import { addRepairCommands } from "./commands/repair.js";
import { addServiceCommands } from "./commands/services.js";
import { addStatusCommands } from "./commands/status.js";
import { addSuppressionCommands } from "./commands/suppressions.js";
import { addTriggerCommand } from "./commands/trigger.js";
import { enterProject } from "./project.js";

const { version } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8")) as {
  version: string;
};

// Each command imports what it needs inside its action, so that the CLI starts quickly.
const program = new Command("oncepost")
  .description("Turns providers' webhooks into exactly one email per business fact, and keeps the evidence.")
  .version(version)
  .option("-c, --config <file>", "the config file (default: ONCEPOST_CONFIG, or oncepost.config.ts)")
  .on("option:config", (file: string) => (process.env.ONCEPOST_CONFIG = file))
  .hook("preAction", (_program, command) => enterProject(command))
  .showHelpAfterError("(add --help for usage)");

addProjectCommands(program);
addServiceCommands(program);
addTriggerCommand(program);
addInspectCommands(program);
addStatusCommands(program);
addDoctorCommand(program);
addRepairCommands(program);
addAdministerCommands(program);
addSuppressionCommands(program);
addFeedbackCommands(program);
addJobCommands(program);
addRecoverCommands(program);
addPreviewCommand(program);
addDrillCommand(program);

try {
  await program.parseAsync();
} catch (error) {
  console.error(error instanceof ConfigError ? `oncepost: ${error.message}` : error);
  process.exit(1);
}
