import { BroadcastChannel, getEnvironmentData, setEnvironmentData } from "node:worker_threads";
import type { Service } from "./service.js";
import type { ServiceName } from "./settings.js";

const KEY = "oncepost services";

/** Tells the threads that start afterwards which services share this process. */
export function declareNeighbours(names: readonly ServiceName[]): void {
  setEnvironmentData(KEY, names);
}

/** A channel to the service of that name, if it runs in this process. What is posted before it listens is lost. */
export function channelTo(service: Service, name: ServiceName): BroadcastChannel | undefined {
  if (!(getEnvironmentData(KEY) as ServiceName[] | undefined)?.includes(name)) return undefined;
  const channel = new BroadcastChannel(`${KEY}: ${name}`);
  service.onStop(() => channel.close());
  return channel;
}
