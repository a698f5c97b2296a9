import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { portOf, setting } from "@oncepost/runtime/service/settings";
import { keptSecret } from "./secret.js";

/**
 * A root token for a console on this machine, kept with the local stack's data. Give `env` to the console and print
 * `link`: a browser sends no fragment to a server, so the token reaches no log.
 */
export function localSignIn(dataDir: string): { env: { ONCEPOST_ROOT_TOKEN: string }; link: string } {
  const token = setting("ONCEPOST_ROOT_TOKEN") ?? keptSecret(join(dataDir, "root-token"));
  const url = `http://127.0.0.1:${portOf("console")}`;
  writeFileSync(accessFile(dataDir), JSON.stringify({ url, token }), { mode: 0o600 });
  return { env: { ONCEPOST_ROOT_TOKEN: token }, link: `${url}/#token=${encodeURIComponent(token)}` };
}

/** How to reach the console that last ran on this local stack. */
export function localConsole(dataDir: string): { url: string; token: string } | undefined {
  return existsSync(accessFile(dataDir)) ? JSON.parse(readFileSync(accessFile(dataDir), "utf8")) : undefined;
}

function accessFile(dataDir: string): string {
  return join(dataDir, "console.json");
}
