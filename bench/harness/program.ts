import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { spawnTethered } from "@oncepost/infra/stack/tether";
import { drained } from "./time.ts";

/** One Node process of a contender. */
export class Program {
  readonly name: string;
  readonly pid: number;
  readonly #child: ChildProcess;
  readonly #exited: Promise<unknown>;

  constructor(name: string, args: string[], env: NodeJS.ProcessEnv, logFile: string) {
    const log = openSync(logFile, "a");
    this.name = name;
    this.#child = spawnTethered({ file: process.execPath, args, env }, log);
    this.#exited = once(this.#child, "exit");
    this.pid = this.#child.pid!;
    closeSync(log);
  }

  checkAlive(): void {
    const end = this.#child.exitCode ?? this.#child.signalCode;
    if (end !== null) throw new Error(`${this.name} exited with ${end}`);
  }

  async ready(ports: number[]): Promise<void> {
    const isReady = (port: number): Promise<boolean> =>
      fetch(`http://127.0.0.1:${port}/readyz`).then(
        (response) => response.text().then(() => response.ok),
        () => false,
      );
    await drained("services not ready", async () => {
      this.checkAlive();
      return (await Promise.all(ports.map(isReady))).filter((ready) => !ready).length;
    });
  }

  signal(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  async end(signal: "SIGTERM" | "SIGKILL"): Promise<void> {
    this.signal(signal);
    await this.#exited;
  }
}
