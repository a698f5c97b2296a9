import { milliseconds, type Duration } from "@oncepost/core/duration";
import { InvalidArgumentError, Option, type Command } from "commander";
import type { Session } from "./session.js";

export const REASON = ["-r, --reason <text>", "why, for the audit trail"] as const;

/** The options that every operator's command has, and those that `changing` adds. */
export interface CommonOptions {
  tenant?: string;
  json?: boolean;
  reason?: string;
  yes?: boolean;
  preview?: boolean;
}

/** Adds a command that calls the operator API. */
export function operatorCommand(parent: Command, usage: string, description: string, examples: string[]): Command {
  return parent
    .command(usage)
    .description(description)
    .option("-t, --tenant <name>", "only this tenant")
    .option("--json", "print the API's answer, for scripts")
    .addHelpText("after", `\nExamples:\n${examples.map((example) => `  oncepost ${example}`).join("\n")}`);
}

/** Adds the options of a command that previews, then asks. */
export function changing(command: Command): Command {
  return command
    .option(...REASON)
    .option("-y, --yes", "go ahead after the preview without asking")
    .addOption(new Option("--preview", "only show what would happen").conflicts("yes"));
}

/** Makes a command's action, which gets a session, the options, and the arguments. */
export function withSession<Options, Args extends unknown[] = []>(
  action: (session: Session, options: Options & CommonOptions, ...args: Args) => Promise<void>,
): (this: Command) => Promise<void> {
  return async function () {
    const { runSession } = await import("./session.js");
    const options = this.opts<Options & CommonOptions & object>();
    await runSession(options, (session) => action(session, options, ...(this.processedArgs as Args)));
  };
}

/** Reads an option such as `--since`: a length of time ago, a UTC day, or a time with its zone. */
export function moment(text: string): string {
  if (/^[\d.]+[smhd]$/.test(text)) return new Date(Date.now() - milliseconds(text as Duration)).toISOString();
  const day = /^(\d{4}-\d\d-\d\d)(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d))?$/.exec(text)?.[1];
  if (day && new Date(day).toJSON()?.startsWith(day) && Date.parse(text)) return new Date(text).toISOString();
  throw new InvalidArgumentError('Write it like "7d", "2027-01-31" (UTC) or "2027-01-31T09:00+01:00".');
}

/** Adds the options that narrow a command to a rule and a period. */
export function filtering(command: Command): Command {
  return command
    .option("--rule <name>", "only this rule")
    .option("--since <time>", 'from this time on, such as "7d" or "2027-01-31"', moment)
    .option("--until <time>", "before this time", moment);
}

/** Adds the options that only events can match. */
export function filteringEvents(command: Command): Command {
  return command
    .option("--source <name>", "only events from this source")
    .option("--type <type>", "only events of this type")
    .option("--secret <name>", "only events that this secret verified")
    .addOption(
      new Option("--outcome <outcome>", "only events so decided").choices(["admitted", "duplicate", "skipped"]),
    );
}

/** A command's own options, which are named as the API's inputs are. */
export function inputOf<Options extends CommonOptions>(options: Options): Omit<Options, "json" | "yes" | "preview"> {
  return { ...options, json: undefined, yes: undefined, preview: undefined };
}

export function wholeNumber(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number, from 1.");
  return Number(text);
}
