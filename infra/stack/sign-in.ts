import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setting } from "@oncepost/runtime/service/settings";
import { keptSecret } from "./secret.js";

export interface SignIn {
  /** For the console. */
  env: { ONCEPOST_ROOT_TOKEN: string };
  /** Tells commands where the console listens, and gives a link. Its token is in the fragment, which reaches no log. */
  publish(url: string): string;
  /** Call it when the console has stopped, since any program may take its port. */
  withdraw(): void;
}

/** A root token for a console on this machine, kept with the local stack's data. */
export function localSignIn(dataDir: string): SignIn {
  const token = setting("ONCEPOST_ROOT_TOKEN") ?? keptSecret(join(dataDir, "root-token"));
  return {
    env: { ONCEPOST_ROOT_TOKEN: token },
    publish(url) {
      writeFileSync(accessFile(dataDir), JSON.stringify({ url, token, pid: process.pid }), { mode: 0o600 });
      return `${url}/#token=${encodeURIComponent(token)}`;
    },
    withdraw: () => rmSync(accessFile(dataDir), { force: true }),
  };
}

/** How to reach the console that is running on this local stack. */
export function localConsole(dataDir: string): { url: string; token: string } | undefined {
  if (!existsSync(accessFile(dataDir))) return undefined;
  const { url, token, pid } = JSON.parse(readFileSync(accessFile(dataDir), "utf8"));
  // A process that was killed has withdrawn nothing.
  return isAlive(pid) ? { url, token } : undefined;
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

function accessFile(dataDir: string): string {
  return join(dataDir, "console.json");
}
