import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { VARIABLES } from "@oncepost/infra/stack/stack";
import { spawnTethered } from "@oncepost/infra/stack/tether";
import { ROOT } from "./system.js";
import { until } from "./until.js";

/** A newcomer's environment: none of the test run's servers, settings or tools. */
function newcomer(): NodeJS.ProcessEnv {
  const ours = Object.keys(process.env).filter((name) =>
    /^(ONCEPOST_(?!CACHE)|NODE_ENV|npm_package_|JEST_)/.test(name),
  );
  return {
    ...Object.fromEntries([...ours, ...Object.values(VARIABLES)].map((name) => [name, undefined])),
    PATH: process.env.PATH.replace(/[^:]*node_modules\/\.bin:/g, ""),
    npm_config_prefer_offline: "true",
    npm_config_audit: "false",
  };
}

/** Commands typed into a terminal. */
export class Terminal {
  output = "";
  readonly exited: Promise<number | null>;
  readonly #child;

  constructor(commands: string, cwd: string, env: NodeJS.ProcessEnv = {}) {
    const command = { file: "bash", args: ["-ec", commands], cwd, env: { ...newcomer(), ...env } };
    command.env.PATH = (env.PATH ?? "$PATH").replace("$PATH", newcomer().PATH);
    this.#child = spawnTethered(command, "pipe");
    for (const stream of [this.#child.stdout, this.#child.stderr]) stream.on("data", (text) => (this.output += text));
    this.exited = once(this.#child, "close").then(([code]) => code);
  }

  get running() {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** Waits until the text has been printed that many times. */
  async shows(text: string, times = 1) {
    const shown = () => this.output.split(text).length > times;
    await until(() => shown() || !this.running, 240_000).catch(() => undefined);
    if (!shown()) throw new Error(`Expected ${JSON.stringify(text)} ${times} times in:\n${this.output}`);
  }

  pressCtrlC() {
    if (this.running) process.kill(-this.#child.pid, "SIGINT");
    return this.exited;
  }
}

/** Runs commands to their end, and gives what they printed. */
export async function shell(commands: string, cwd: string, env: NodeJS.ProcessEnv = {}) {
  const terminal = new Terminal(commands, cwd, env);
  if ((await terminal.exited) !== 0) throw new Error(`${commands} failed:\n${terminal.output}`);
  return terminal.output;
}

/** Copies what a clone would have, with uncommitted changes too. */
export function copyCheckout(to: string, wanted: (file: string) => boolean = () => true) {
  const list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
  for (const file of execFileSync("git", list, { cwd: ROOT, encoding: "utf8" }).split("\0")) {
    if (file && wanted(file) && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(to, file));
  }
  return to;
}
