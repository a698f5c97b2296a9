import { execFile, spawn, type ChildProcess } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { beside, program } from "@oncepost/infra/stack/programs";
import pg from "pg";
import { eventually } from "./until.js";

export const ROOT = fileURLToPath(new URL("../../", import.meta.url));
export const CLI = `${ROOT}packages/cli/bin/oncepost.js`;

const SERVICES = ["ingress", "processor", "dispatcher", "console"];

/** One process of the built CLI. */
export class Running {
  readonly command: string;
  readonly child: ChildProcess;
  readonly exited: Promise<number | null>;
  /** Everything that it has printed. */
  readonly lines: string[] = [];
  readonly urls: Record<string, string> = {};

  constructor(command: string, env: NodeJS.ProcessEnv) {
    this.command = command;
    this.child = spawn(process.execPath, [CLI, command], { env, stdio: ["ignore", "pipe", "pipe"] });
    this.exited = once(this.child, "close").then(([code]) => code);
    for (const input of [this.child.stdout!, this.child.stderr!]) {
      createInterface({ input }).on("line", (line) => {
        this.lines.push(line);
        if (process.env.ONCEPOST_TEST_LOGS) process.stderr.write(`${line}\n`);
        if (line.includes('"msg":"listening"')) this.urls[JSON.parse(line).service] = JSON.parse(line).url;
      });
    }
  }

  get alive() {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  async ready() {
    for (const service of this.command === "start" ? SERVICES : [this.command]) {
      await eventually(async () => {
        if (!this.alive) return;
        const response = await fetch(`${this.urls[service]}/readyz`);
        if (!response.ok) throw new Error(`${service}: ${await response.text()}\n${this.lines.slice(-10).join("\n")}`);
      });
    }
    if (!this.alive)
      throw new Error(`oncepost ${this.command} exited with ${await this.exited}:\n${this.lines.join("\n")}`);
    return this;
  }

  /** Gives the exit code. */
  signal(signal: NodeJS.Signals) {
    this.child.kill(signal);
    return this.exited;
  }
}

/** An installation with its own database and topics on the test servers, driven through the built CLI. */
export class System {
  readonly env: NodeJS.ProcessEnv;
  readonly processes: Running[] = [];
  readonly #name = `test_${randomBytes(6).toString("hex")}`;
  readonly #serverUrl: string;
  readonly #pool: pg.Pool;

  /** `config` is a path from the repository's root. `env` may name other servers. */
  static async create(config: string, env: NodeJS.ProcessEnv = {}) {
    const system = new System(config, env);
    await system.#onServer(`create database ${system.#name}`);
    return system;
  }

  private constructor(config: string, env: NodeJS.ProcessEnv) {
    this.#serverUrl = env.DATABASE_URL ?? process.env.DATABASE_URL!;
    const url = new URL(this.#serverUrl);
    url.pathname = this.#name;
    this.env = {
      ...process.env,
      // A test that wants these passes them.
      REDIS_URL: "",
      SCHEMA_REGISTRY_URL: "",
      ...Object.fromEntries(SERVICES.map((service) => [`ONCEPOST_${service.toUpperCase()}_PORT`, "0"])),
      ONCEPOST_CONFIG: new URL(config, `file://${ROOT}`).pathname,
      ONCEPOST_TOPIC_PREFIX: this.#name,
      ONCEPOST_LOG_LEVEL: "info",
      ...env,
      DATABASE_URL: url.href,
    };
    this.#pool = new pg.Pool({ connectionString: url.href, max: 3 }).on("error", () => undefined);
  }

  /** Starts a process for each command (`start`, or a service's name) and waits until all are ready. */
  start(...commands: string[]) {
    return Promise.all(commands.map((command) => this.spawn(command).ready()));
  }

  spawn(command: string, env: NodeJS.ProcessEnv = {}) {
    const running = new Running(command, { ...this.env, ...env });
    this.processes.push(running);
    return running;
  }

  /** The newest live process that runs this service. */
  running(service: string) {
    const found = this.processes.findLast((one) => one.alive && one.urls[service]);
    if (!found) throw new Error(`No ${service} is running`);
    return found;
  }

  url(service: string) {
    return this.running(service).urls[service];
  }

  /** Runs a command of the CLI to its end. */
  cli(args: string[], env: NodeJS.ProcessEnv = {}) {
    return new Promise<{ code: number; stdout: string; stderr: string }>((resolve) => {
      execFile(
        process.execPath,
        [CLI, ...args],
        { env: { ...this.env, ...env }, timeout: 60_000, killSignal: "SIGKILL" },
        (error, stdout, stderr) => resolve({ code: error ? Number(error.code ?? -1) : 0, stdout, stderr }),
      );
    });
  }

  async query(text: string, ...values: unknown[]) {
    return (await this.#pool.query(text, values)).rows;
  }

  /** Copies the database, and gives a function that puts the copy in its place. */
  async backUp(changeCopy = "select") {
    const postgres = await program("postgres");
    const run = promisify(execFile);
    const file = join(mkdtempSync(join(tmpdir(), "oncepost-backup-")), "dump");
    await run(beside(postgres, "pg_dump"), ["--format=custom", `--file=${file}`, this.env.DATABASE_URL!]);
    return async () => {
      await this.#onServer(`create database ${this.#name}_restored`);
      await run(beside(postgres, "pg_restore"), [`--dbname=${this.env.DATABASE_URL}_restored`, file]);
      await run(beside(postgres, "psql"), [`--command=${changeCopy}`, `${this.env.DATABASE_URL}_restored`]);
      await this.#onServer(`drop database ${this.#name} with (force)`);
      await this.#onServer(`alter database ${this.#name}_restored rename to ${this.#name}`);
      rmSync(dirname(file), { recursive: true });
    };
  }

  logs() {
    return this.processes.flatMap((one) => one.lines).join("\n");
  }

  async stop() {
    await Promise.all(this.processes.map((one) => one.signal("SIGKILL")));
    await this.#pool.end();
    await this.#onServer(`drop database ${this.#name} with (force)`);
  }

  async #onServer(text: string) {
    const client = new pg.Client(this.#serverUrl);
    await client.connect();
    await client.query(text).finally(() => client.end());
  }
}
