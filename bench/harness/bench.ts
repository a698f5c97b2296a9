import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { describeError } from "@oncepost/core/config/error";
import { startStack, type Stack } from "@oncepost/infra/stack/stack";
import { ONCEPOST, type Contender } from "./contenders.ts";
import { Fakes } from "./fakes.ts";
import type { Options } from "./options.ts";
import { familyCpu, processCpu, type Cpu } from "./proc.ts";
import { medians, type Figures } from "./report.ts";
import { Trial } from "./trial.ts";

export const BENCH = join(import.meta.dirname, "..");

/** What all runs share: the servers and the fakes. */
export class Bench {
  readonly options: Options;
  readonly stack: Stack;
  /** Holds the servers' data and the logs. It is on the checkout's disk, since /tmp may be memory. */
  readonly folder: string;
  readonly fakes = new Fakes();
  #trial: Trial | undefined;
  #trials = 0;
  #voided: string[] = [];

  static async open(options: Options): Promise<Bench> {
    if (process.platform !== "linux") throw new Error("The benchmark reads /proc, so it runs only on Linux.");
    mkdirSync(join(BENCH, ".oncepost"), { recursive: true });
    const folder = mkdtempSync(join(BENCH, ".oncepost", "run-"));
    const needs = ["kafka", "postgres", ...(options.registry ? (["registry"] as const) : [])] as const;
    const stack = await startStack({ dataDir: join(folder, "stack"), needs: [...needs], log: console.error });
    await stack.registryReady;
    Object.assign(process.env, { REDIS_URL: "", SCHEMA_REGISTRY_URL: "" }, stack.env);
    return new Bench(options, stack, folder);
  }

  private constructor(options: Options, stack: Stack, folder: string) {
    this.options = options;
    this.stack = stack;
    this.folder = folder;
  }

  /** Gives `measure` a fresh database, topics and fakes. If it throws or the count is wrong, the run is void. */
  async run<Result>(contender: Contender, measure: (trial: Trial) => Promise<Result>): Promise<Result | undefined> {
    if (contender.peer && contender.group !== "ceiling") installPeers();
    const trial = (this.#trial = await Trial.open(this, contender, `${++this.#trials}-${contender.name}`));
    try {
      const result = await measure(trial);
      await trial.checkCounts();
      return result;
    } catch (error) {
      this.#voided.push(`${contender.title}: ${describeError(error)} (see ${trial.logFile})`);
      console.error(`Void: ${this.#voided.at(-1)}`);
      return undefined;
    } finally {
      await trial.close();
    }
  }

  /** Runs each contender in turn, round after round, so that a slow minute of the machine falls on all of them. */
  async interleave<Result>(
    contenders: Contender[],
    usualRuns: number,
    measure: (trial: Trial) => Promise<Result>,
  ): Promise<Map<Contender, Result[]>> {
    const results = new Map(contenders.map((contender) => [contender, [] as Result[]]));
    for (let round = 0; round < (this.options.runs ?? usualRuns); round++) {
      for (const contender of round % 2 ? contenders.toReversed() : contenders) {
        const result = await this.run(contender, measure);
        if (result !== undefined) results.get(contender)!.push(result);
      }
    }
    return results;
  }

  /** Repeats a run of Oncepost, and gives the median of each figure. */
  async repeat(measure: (trial: Trial) => Promise<Figures>): Promise<Figures> {
    return medians((await this.interleave([ONCEPOST], 1, measure)).get(ONCEPOST)!);
  }

  /** The void runs since the last call. */
  takeVoided(): string[] {
    return this.#voided.splice(0);
  }

  /** Servers that were given rather than started are left out. */
  cpu(): Cpu {
    const { postgres, kafka, registry } = this.stack.servers;
    return {
      ...(postgres && { Postgres: familyCpu(postgres.pid!) }),
      ...(kafka[0] && { Kafka: processCpu(kafka[0].pid!) }),
      ...(registry && { registry: processCpu(registry.pid!) }),
      fakes: processCpu(this.fakes.pid),
      load: processCpu(process.pid),
    };
  }

  async close(): Promise<void> {
    await this.#trial?.close();
    this.fakes.close();
    await this.stack.stop();
    rmSync(join(this.folder, "stack"), { recursive: true, force: true });
  }
}

function installPeers(): void {
  const changedAt = (file: string): number => statSync(join(BENCH, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (changedAt("node_modules/.package-lock.json") >= changedAt("package-lock.json")) return;
  console.error("Installing the peers");
  const args = ["ci", "--prefix", BENCH, "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"];
  execFileSync("npm", args, { cwd: BENCH, stdio: ["ignore", 2, 2] });
}
