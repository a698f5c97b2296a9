import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ConfigError } from "@oncepost/core/config/error";
import { freePort, LOOPBACK } from "../stack/ports.js";
import { lastLines, spawnTethered } from "../stack/tether.js";
import { waitUntil } from "./patience.js";
import type { ServiceName } from "./terms.js";

/** One process of a service. */
export interface Instance {
  service: ServiceName;
  name: string;
  url: string;
  child: ChildProcess;
  /** The exit code, or the signal's name. */
  exited: Promise<number | string>;
}

export interface FleetOptions {
  /** The path of the `oncepost` program. */
  cli: string;
  dataDir: string;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
  onDeath(message: string): void;
}

/** The services' processes, each run by the real CLI. */
export class Fleet {
  readonly #options: FleetOptions;
  readonly #running = new Set<Instance>();
  readonly #ending = new Set<Instance>();
  readonly #ready = new Set<Instance>();
  #started = 0;

  constructor(options: FleetOptions) {
    this.#options = options;
  }

  /** Those that a load balancer would use, oldest first. A frozen one stays among them. */
  ready(service: ServiceName): Instance[] {
    return [...this.#ready].filter((one) => one.service === service);
  }

  async start(service: ServiceName): Promise<void> {
    const { cli, dataDir, signal, onDeath } = this.#options;
    const name = `${service}-${++this.#started}`;
    const port = await freePort();
    signal.throwIfAborted();
    const logFile = join(dataDir, `${name}.log`);
    const output = openSync(logFile, "a");
    const env = { ...this.#options.env, [`ONCEPOST_${service.toUpperCase()}_PORT`]: String(port) };
    const child = spawnTethered({ file: process.execPath, args: [cli, service], cwd: dataDir, env }, output);
    closeSync(output);
    const exited = once(child, "exit").then(([code, killer]): number | string => code ?? killer);
    const instance = { service, name, url: `http://${LOOPBACK}:${port}`, child, exited };
    this.#running.add(instance);

    const dead = new AbortController();
    void exited.then((cause) => {
      this.#running.delete(instance);
      this.#ready.delete(instance);
      if (this.#ending.delete(instance)) return;
      const message = `${name} ended by itself (${cause}):\n${lastLines(readFileSync(logFile, "utf8"))}`;
      dead.abort(new ConfigError(message));
      onDeath(message);
    });
    await waitUntil(`${name} is ready`, AbortSignal.any([signal, dead.signal]), async () => {
      const response = await fetch(`${instance.url}/readyz`, { signal: AbortSignal.timeout(5000) });
      const answer = await response.text();
      if (!response.ok) throw new Error(answer);
      return true;
    });
    this.#ready.add(instance);
  }

  end(instance: Instance, signal: "SIGKILL" | "SIGTERM"): Promise<number | string> {
    this.#ready.delete(instance);
    this.#ending.add(instance);
    instance.child.kill(signal);
    return instance.exited;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#running].map((instance) => this.end(instance, "SIGKILL")));
  }
}
