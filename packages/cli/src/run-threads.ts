import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import { Worker } from "node:worker_threads";
import { ConfigError } from "@oncepost/core/config/error";
import { declareNeighbours } from "@oncepost/runtime/service/neighbours";
import { portVariable, type ServiceName } from "@oncepost/runtime/service/settings";

/** Left alone, Node 24 lets this part of the heap grow to hundreds of megabytes, and is slower for it. */
const resourceLimits = { maxYoungGenerationSizeMb: 48 };

const COLLECTOR_FLAGS = [
  // A young generation this small is collected sooner than helper threads can get a core.
  "--no-parallel-scavenge",
  // V8's own factor swings from 1.1, which collects every second, to 4, which is a third of a service's memory.
  "--heap-growing-percent=150",
  // V8 takes a batch's objects for long-lived ones, and allocates them where they keep all that they point to alive.
  "--no-allocation-site-pretenuring",
];

/** Runs each service in a thread of its own, to use every core, until `stop` resolves or one of them fails. */
export async function runThreads(names: readonly ServiceName[], stop: Promise<unknown>): Promise<void> {
  for (const flag of COLLECTOR_FLAGS) setFlagsFromString(flag);
  declareNeighbours(names);
  // These two serve only health and metrics, so beside the others they take any free port unless asked.
  const anyPorts = names.length > 1 && { [portVariable("processor")]: "0", [portVariable("dispatcher")]: "0" };
  const env = { ...anyPorts, ...process.env };
  const threads = names.map(
    (name) => new Worker(new URL("./service-thread.js", import.meta.url), { workerData: name, env, resourceLimits }),
  );
  const exits = threads.map((thread) => once(thread, "exit"));
  try {
    await Promise.race([stop, ...exits]);
  } catch (error) {
    // An error keeps its name, but not its class, on its way out of a thread.
    throw (error as Error).name === "ConfigError" ? new ConfigError((error as Error).message) : error;
  } finally {
    for (const thread of threads) thread.postMessage("stop");
    await Promise.allSettled(exits);
  }
}
