import { type ChildProcess, spawnSync } from "node:child_process";
import { closeSync, existsSync, openSync, readFileSync, renameSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ConfigError } from "@oncepost/core/config/error";
import { isFree } from "./ports.js";
import { type Command, lastLines, spawnTethered } from "./tether.js";

const START_LIMIT_MS = 180_000;
const HANDOVER_LIMIT_MS = 10_000;
const STOP_LIMIT_MS = 10_000;

export interface ServerSpec {
  name: string;
  port: number;
  logFile: string;
  /** Downloads and initialises what is missing, and says what to run. It is called before every start. */
  prepare(): Promise<Command>;
  /** What the log says once the server takes requests. */
  ready: RegExp;
  /** What the log says when a dying predecessor still holds the data. */
  held?: RegExp;
  stopSignal: NodeJS.Signals;
  onReady?(): void;
  onDeath(message: string): void;
}

/** One local server process. It can be stopped or killed, and started again on the same port and data. */
export class Server {
  readonly name: string;
  readonly port: number;
  readonly logFile: string;
  readonly #spec: ServerSpec;
  #child: ChildProcess | undefined;
  #exited: Promise<unknown> = Promise.resolve();
  #starting: Promise<void> | undefined;
  #watched = false;

  constructor(spec: ServerSpec) {
    ({ name: this.name, port: this.port, logFile: this.logFile } = spec);
    this.#spec = spec;
  }

  /** The server's own pid while it runs. */
  get pid(): number | undefined {
    return this.#child?.pid;
  }

  /** Resolves once the server takes requests. It does nothing to one that is running. */
  start(): Promise<void> {
    if (this.#starting) return this.#starting;
    const starting: Promise<void> = this.#launch(() => this.#starting === starting).catch((error: unknown) => {
      if (this.#starting === starting) this.#starting = undefined;
      throw error;
    });
    return (this.#starting = starting);
  }

  /** Shuts the server down in good order, and kills it if that takes too long. */
  async stop(): Promise<void> {
    if (!this.#watched) return this.kill();
    this.#expectExit();
    this.#child?.kill("SIGCONT");
    this.#child?.kill(this.#spec.stopSignal);
    const timer = setTimeout(() => void this.kill(), STOP_LIMIT_MS);
    await this.#exited;
    clearTimeout(timer);
  }

  /** SIGKILL for the server and its children, as in a crash. */
  async kill(): Promise<void> {
    this.#expectExit();
    // Postgres's children leave its process group. While it is frozen it reaps none, so their pids stay theirs.
    if (this.#child?.kill("SIGSTOP")) {
      spawnSync("pkill", ["-KILL", "-P", String(this.pid)]);
      this.#child.kill("SIGKILL");
    }
    await this.#exited;
  }

  #expectExit(): void {
    this.#watched = false;
    this.#starting = undefined;
  }

  async #launch(wanted: () => boolean): Promise<void> {
    await this.#exited;
    const handoverEnds = Date.now() + HANDOVER_LIMIT_MS;
    for (;;) {
      const command = await this.#spec.prepare();
      await this.#requirePort();
      if (!wanted()) throw new Error(`${this.name} was stopped while it started.`);
      this.#spawn(command);
      if (await this.#becomesReady()) break;
      if (wanted() && !(this.#spec.held?.test(this.#log()) && Date.now() < handoverEnds)) {
        throw new ConfigError(`${this.name} did not start. ${this.#lastWords()}`);
      }
      await sleep(100);
    }
    this.#watched = true;
    this.#spec.onReady?.();
  }

  async #requirePort(): Promise<void> {
    for (let tries = 0; !(await isFree(this.port)); tries++) {
      if (tries === 20) throw new ConfigError(`${this.name} cannot start: another program has port ${this.port}.`);
      await sleep(100);
    }
  }

  #spawn(command: Command): void {
    if (existsSync(this.logFile)) renameSync(this.logFile, `${this.logFile}.1`);
    const output = openSync(this.logFile, "a");
    const child = (this.#child = spawnTethered(command, output));
    closeSync(output);
    if (command.descriptor !== undefined) closeSync(command.descriptor);
    this.#exited = new Promise<string>((resolve) => {
      child.once("exit", (code, signal) => resolve(signal ?? `exit code ${code}`));
      child.once("error", (error) => resolve(error.message));
    }).then((cause) => {
      this.#child = undefined;
      if (!this.#watched) return;
      this.#expectExit();
      this.#spec.onDeath(`${this.name} stopped unexpectedly (${cause}). ${this.#lastWords()}`);
    });
  }

  async #becomesReady(): Promise<boolean> {
    const deadline = Date.now() + START_LIMIT_MS;
    while (this.#child) {
      if (this.#spec.ready.test(this.#log())) return true;
      if (Date.now() > deadline) this.#child.kill("SIGKILL");
      await sleep(25);
    }
    return false;
  }

  #log(): string {
    return existsSync(this.logFile) ? readFileSync(this.logFile, "utf8") : "";
  }

  #lastWords(): string {
    return `The end of ${this.logFile}:\n${lastLines(this.#log())}`;
  }
}

/** What every kind of server needs from the stack. */
export interface Site {
  dataDir: string;
  log(line: string): void;
  onDeath(message: string): void;
}

export type Settings = Record<string, string | number | boolean>;
