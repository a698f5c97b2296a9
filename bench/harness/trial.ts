import { randomUUID } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient, type Client } from "@oncepost/console/api/client";
import { freePort } from "@oncepost/infra/stack/ports";
import { portVariable, type ServiceName } from "@oncepost/runtime/service/settings";
import type { Bench } from "./bench.ts";
import type { Contender } from "./contenders.ts";
import type { Tally } from "./fakes-process.ts";
import type { Orders } from "./orders.ts";
import { peakMegabytes, processCpu, threadCpu, type Cpu } from "./proc.ts";
import { Program } from "./program.ts";
import { sum } from "./report.ts";
import { Storage } from "./storage.ts";
import { drained } from "./time.ts";
import { SECRETS } from "./webhooks.ts";

const here = (path: string): string => join(import.meta.dirname, path);

const ROOT_TOKEN = randomUUID();

export const CLI = here("../../packages/cli/bin/oncepost.js");
export const SERVICES: ServiceName[] = ["ingress", "processor", "dispatcher", "console"];

/** One run of one contender. */
export class Trial {
  readonly bench: Bench;
  readonly contender: Contender;
  readonly logFile: string;
  readonly storage = new Storage();
  readonly env: NodeJS.ProcessEnv = {};
  /** A peer takes webhooks on the ingress's port. */
  readonly ports = { ingress: 0, processor: 0, dispatcher: 0, console: 0 };
  #programs: Program[] = [];
  /** Each order that was handed out is owed exactly one email. */
  #owed = 0;
  #closed: Promise<void> | undefined;

  static async open(bench: Bench, contender: Contender, label: string): Promise<Trial> {
    const trial = new Trial(bench, contender, label);
    await trial.storage.create();
    for (const name of SERVICES) trial.env[portVariable(name)] = String((trial.ports[name] = await freePort()));
    trial.env.ONCEPOST_URL = `http://127.0.0.1:${trial.ports.console}`;
    Object.assign(trial.env, await bench.fakes.call("reset"));
    return trial;
  }

  private constructor(bench: Bench, contender: Contender, label: string) {
    const { profile } = bench.options;
    this.bench = bench;
    this.contender = contender;
    this.logFile = join(bench.folder, `${label}.log`);
    Object.assign(this.env, SECRETS, contender.env, {
      NODE_ENV: "production",
      ONCEPOST_ROOT_TOKEN: ROOT_TOKEN,
      ONCEPOST_TOKEN: ROOT_TOKEN,
      DATABASE_URL: this.storage.url,
      ONCEPOST_TOPIC_PREFIX: this.storage.name,
      ONCEPOST_CONFIG: here("../../examples/shop/oncepost.config.ts"),
    });
    if (!profile || contender.peer) return;
    const folder = resolve(process.env.INIT_CWD ?? "", profile);
    mkdirSync(folder, { recursive: true });
    this.env.BENCH_PROFILE = join(folder, label);
  }

  /** Starts the whole contender. A queue gets two processes, which is faster than one wherever there are two cores. */
  async start(split = this.bench.options.split): Promise<void> {
    const { peer, unfinished } = this.contender;
    if (!peer) return this.startServices(...(split ? SERVICES : (["start"] as const)));
    if (!unfinished) return this.#startPeer("peer", this.ports.ingress);
    await this.#startPeer("worker", this.ports.processor);
    await this.#startPeer("receiver", this.ports.ingress);
  }

  async startServices(...commands: (ServiceName | "start")[]): Promise<void> {
    await Promise.all(
      commands.map((command) => {
        const ports = (command === "start" ? SERVICES : [command]).map((name) => this.ports[name]);
        return this.#spawn(command, ["--import", here("probe.js"), CLI, command]).ready(ports);
      }),
    );
  }

  #startPeer(role: string, port: number): Promise<void> {
    const { peer, group } = this.contender;
    const slim = this.bench.options.slimJobs ? "slim" : "whole";
    return this.#spawn(role, [here("../peers/main.ts"), peer!, group, role, slim, String(port)]).ready([port]);
  }

  #spawn(name: string, args: string[]): Program {
    this.#programs.push(new Program(name, args, this.env, this.logFile));
    return this.#programs.at(-1)!;
  }

  async stop(): Promise<void> {
    await Promise.all(this.#programs.map((one) => one.end("SIGTERM")));
    this.#programs = [];
  }

  /** The operator API. */
  get api(): Client {
    return createClient({ url: this.env.ONCEPOST_URL!, token: ROOT_TOKEN });
  }

  /** Takes the next orders. */
  orders(count: number): Orders {
    this.#owed += count;
    return { first: this.#owed - count, count };
  }

  /** Waits until every order taken so far has its email. */
  async served(): Promise<Tally> {
    const { fakes } = this.bench;
    await drained("emails missing", async () => {
      for (const program of this.#programs) program.checkAlive();
      return this.#owed - (await fakes.call("tally")).served;
    });
    return fakes.call("tally");
  }

  /** How many records of one of Oncepost's topics its processor has applied. */
  applied(topic: string): Promise<number> {
    const text = "select coalesce(sum(next_offset), 0) from oncepost.offsets where topic = $1";
    return this.storage.number(text, `${this.storage.name}.${topic}`);
  }

  async caughtUp(topic: string): Promise<void> {
    const published = await this.storage.published(topic);
    await drained(`records of ${topic} unread`, async () => published - (await this.applied(topic)));
  }

  /** Waits until the contender has nothing left to do, so that a late second email would be out. */
  async settled(): Promise<void> {
    const { peer, unfinished } = this.contender;
    await this.served();
    if (unfinished) await drained("jobs unfinished", () => this.storage.number(unfinished));
    if (peer) return sleep(unfinished ? 0 : 500);
    await this.caughtUp("events");
    const open = `select (select count(*) from oncepost.parked) + (select count(*) from oncepost.queue)
      + (select count(*) from oncepost.attempts where check_at is not null)`;
    await drained("operations open", () => this.storage.number(open));
  }

  async checkCounts(): Promise<void> {
    if (this.#owed > 0) await this.settled();
    const { served, doubled, wrong } = await this.bench.fakes.call("tally");
    if (served === this.#owed && doubled + wrong === 0) return;
    throw new Error(`${served} of ${this.#owed} orders got their email, with ${doubled} doubled and ${wrong} wrong`);
  }

  /** Of each service or process. What is left of `oncepost start` is V8's helper threads and the main one. */
  ownCpu(): Cpu {
    const parts = this.#programs.map(({ name, pid }) => {
      if (name !== "start") return { [name]: processCpu(pid) };
      const threads = threadCpu(pid, SERVICES);
      return { ...threads, "other threads": processCpu(pid) - sum(Object.values(threads)) };
    });
    return Object.assign({}, ...parts);
  }

  cpu(): Cpu {
    return { ...this.ownCpu(), ...this.bench.cpu() };
  }

  peakMegabytes(): Record<string, number> {
    return Object.fromEntries(this.#programs.map(({ name, pid }) => [name, peakMegabytes(pid)]));
  }

  /** Does the timed part of a run, under the profiler if that was asked for. */
  async profiled<Result>(work: () => Promise<Result>): Promise<Result> {
    if (!this.env.BENCH_PROFILE) return work();
    const programs = [...this.#programs];
    const toggle = (): Promise<void> => {
      for (const program of programs) program.signal("SIGUSR2");
      return sleep(1500);
    };
    await toggle();
    return work().finally(toggle);
  }

  close(): Promise<void> {
    return (this.#closed ??= Promise.all(this.#programs.map((one) => one.end("SIGKILL"))).then(() =>
      this.storage.drop(),
    ));
  }
}
