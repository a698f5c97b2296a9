import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { median } from "../harness/report.ts";
import { timed } from "../harness/time.ts";
import { CLI } from "../harness/trial.ts";
import type { Leg } from "./leg.ts";

const COMMANDS = ["--version", "--help", "migrate", "jobs list"];

export async function cli(leg: Leg): Promise<void> {
  const { trial } = leg;
  const env = { ...process.env, ...trial.env };
  leg.note("oncepost start, the first time", undefined, await timed(() => trial.start()));
  await trial.stop();
  leg.note("oncepost start", undefined, await timed(() => trial.start()));

  const time = async (what: string, args: string[]): Promise<void> => {
    const run = (): Promise<number> => timed(() => promisify(execFile)(process.execPath, args, { env }));
    leg.note(what, undefined, median([await run(), await run(), await run()])!);
  };
  await time("Node itself", ["--eval", ""]);
  for (const command of COMMANDS) await time(`oncepost ${command}`, [CLI, ...command.split(" ")]);
}
