import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { ConfigError } from "@oncepost/core/config/error";

export interface Command {
  file: string;
  args: string[];
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  user?: { uid: number; gid: number };
  /** An open file or folder that the program gets as descriptor 3. */
  descriptor?: number;
  /** What the program is sent if we die first. */
  orphanSignal?: "KILL" | "QUIT";
}

// A shell waits beside the program for our pipe to close, which happens even at `kill -9`. It then signals its own
// process group, so it can never hit a stranger who was given a recycled pid.
const TETHER = `exec 4<&0; ( (read _ <&4; kill -s CONT 0; kill -s "$0" 0) >/dev/null 2>&1 & ); exec "$@" </dev/null 4<&-`;

const running = new Set<ChildProcess>();

/** Starts a program that cannot outlive this process. Ctrl-C does not reach it, so that we choose the order of stopping. */
export function spawnTethered(command: Command, output: number | "pipe" | "inherit" | "ignore"): ChildProcess {
  const child = spawn("/bin/sh", ["-c", TETHER, command.orphanSignal ?? "KILL", command.file, ...command.args], {
    ...command.user,
    cwd: command.cwd,
    env: { ...process.env, ...command.env },
    detached: true,
    stdio: ["pipe", output, output, command.descriptor ?? "ignore"],
  });
  if (child.pid) running.add(child.once("exit", () => running.delete(child)));
  return child;
}

/** Ends every tethered program as our own death would, and waits, so that none writes a file afterwards. */
export async function endTethered(): Promise<void> {
  // A set's iterator also visits those that are started meanwhile.
  for (const child of running) {
    for (const each of running) each.stdin!.destroy();
    child.ref();
    await once(child, "exit");
  }
}

export function lastLines(output: string): string {
  const lines = output.split("\n").filter((line) => line.trim() && !/^\s+(at |\.\.\. \d+ more)/.test(line));
  return lines.slice(-12).join("\n").replace(/^/gm, "  ");
}

/** Runs a program to its end. If it fails, the error says what it was for and shows its last words. */
export async function runToEnd(purpose: string, command: Command): Promise<void> {
  const child = spawnTethered(command, "pipe");
  const [[code], ...output] = await Promise.all([once(child, "exit"), text(child.stdout!), text(child.stderr!)]);
  if (code !== 0) throw new ConfigError(`Could not ${purpose}:\n${lastLines(output.join("\n"))}`);
}
