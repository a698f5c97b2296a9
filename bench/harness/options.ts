import { Command, InvalidArgumentError } from "commander";
import { CONTENDERS, type Contender } from "./contenders.ts";

export interface Options {
  scenarios: string[];
  contenders?: string[];
  orders: number;
  slowOrders?: number;
  warmUp: number;
  runs?: number;
  seconds?: number;
  backlog?: number;
  stored?: number;
  legs?: string[];
  split?: boolean;
  slimJobs?: boolean;
  registry?: boolean;
  profile?: string;
  json?: boolean;
}

export function readOptions(scenarios: string[], legs: string[]): Options {
  const contenders = [...new Set(CONTENDERS.flatMap(namesOf))];
  const given = new Command("npm run bench --")
    .description("Measures Oncepost from outside, beside the job queues that could do its job.")
    .option("-s, --scenarios <names>", `all, or any of ${scenarios.join(", ")}`, listOf(scenarios), ["throughput"])
    .option("-c, --contenders <names>", `all, or any of ${contenders.join(", ")}`, listOf(contenders))
    .option("-n, --orders <count>", "orders in a run", count, 30_000)
    .option("--slow-orders <count>", "orders in a run of a peer as documented (default: --orders)", count)
    .option("--warm-up <count>", "orders before the clock starts (default: a fifth of --orders)", count)
    .option("-r, --runs <count>", "runs to take the median of (default: 3 for throughput and ingress, else 1)", count)
    .option("--seconds <count>", "length of a latency run or an idle one (default: 20)", count)
    .option("--backlog <count>", "opens for feedback (default: 100000), orders for backlog (default: 200000)", count)
    .option("--stored <count>", "operations for history (default: ten times --orders) or console (1000000)", count)
    .option("--legs <names>", `of the tour: all, or any of ${legs.join(", ")}`, listOf(legs))
    .option("--split", "a process for each of Oncepost's services, rather than a thread")
    .option("--slim-jobs", "let the queues store only the order's id, rather than the event")
    .option("--registry", "run a schema registry, so that Oncepost publishes the analysts' topics")
    .option("--profile <folder>", "write a V8 CPU profile of each of Oncepost's services, for the timed part only")
    .option("--json", "print JSON, with every run, rather than Markdown")
    .parse()
    .opts<Omit<Options, "warmUp"> & { warmUp?: number }>();
  return { ...given, warmUp: given.warmUp ?? Math.ceil(given.orders / 5) };
}

/** The contenders that were asked for by name or by group, or else a scenario's usual ones. */
export function chosen(options: Options, usual?: string[]): Contender[] {
  const names = options.contenders ?? usual;
  return CONTENDERS.filter((one) => !names || namesOf(one).some((name) => names.includes(name)));
}

function namesOf({ name, group }: Contender): string[] {
  return [name, group];
}

function listOf(known: string[]): (text: string) => string[] {
  return (text) => {
    const names = text === "all" ? known : text.split(",");
    const unknown = names.find((name) => !known.includes(name));
    if (unknown !== undefined) throw new InvalidArgumentError(`"${unknown}" is not one of ${known.join(", ")}.`);
    return names;
  };
}

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number from 1.");
  return Number(text);
}
