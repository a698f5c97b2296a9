import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { ConfigError } from "@oncepost/core/config/error";
import { portOf, portVariable } from "@oncepost/runtime/service/settings";

export const LOOPBACK = "127.0.0.1";

const given = new Set<number>();

export async function isFree(port: number): Promise<boolean> {
  const server = createServer();
  try {
    await once(server.listen(port, LOOPBACK), "listening");
  } catch {
    return false;
  }
  await once(server.close(), "close");
  return true;
}

/** A free port below the range of outgoing connections, so that none of them takes it while its server restarts. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(12_000, 32_000);
    if (given.has(port)) continue;
    given.add(port);
    if (await isFree(port)) return port;
  }
}

/** Says so before the servers have been waited for, if the services will not be able to listen. */
export async function checkServicePorts(): Promise<void> {
  for (const service of ["ingress", "console"] as const) {
    const port = portOf(service);
    if (await isFree(port)) continue;
    throw new ConfigError(`The ${service} cannot listen on port ${port}: it is in use. Set ${portVariable(service)}.`);
  }
}
