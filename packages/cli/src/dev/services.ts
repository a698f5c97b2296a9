import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { spawnTethered } from "@oncepost/infra/stack/tether";
import { DEFAULT_PORTS, type ServiceName } from "@oncepost/runtime/service/settings";

export type Urls = Record<ServiceName, string>;

export interface Services {
  stop(): Promise<void>;
}

interface Listeners {
  onReady(urls: Urls): void;
  /** They ended, asked or not. */
  onEnd(): void;
  /** They ended unasked, and have said why. */
  onFailure(): void;
}

/** Runs `oncepost start` as a child, since only a new process forgets every module that the config has loaded. */
export function startServices(env: NodeJS.ProcessEnv, { onReady, onEnd, onFailure }: Listeners): Services {
  const main = fileURLToPath(new URL("../main.js", import.meta.url));
  const child = spawnTethered({ file: process.execPath, args: [main, "start"], env }, "pipe");
  const urls: Partial<Urls> = {};
  let starting = Object.keys(DEFAULT_PORTS).length;
  let stopping = false;

  child.stderr!.pipe(process.stderr);
  createInterface(child.stdout!).on("line", (line) => {
    const entry = parseLog(line);
    if (!entry) return console.log(line);
    const { service, level, msg, ...details } = entry;
    if (msg === "listening") urls[service] = String(details.url);
    if (msg === "started" && --starting === 0) onReady(urls as Urls);
    // A new topic or group always takes a try or two.
    const passing = typeof details.failures === "number" && details.failures < 4;
    if (level !== "info" && !passing) {
      const pairs = Object.entries(details)
        .filter(([name]) => name !== "time")
        .map(([name, value]) => `${name}=${JSON.stringify(value)}`);
      console.log([`${service}:`, `${level}:`, msg, ...pairs].join(" "));
    }
  });
  const closed = once(child, "close").then(() => {
    onEnd();
    if (!stopping) onFailure();
  });

  return {
    async stop() {
      stopping = true;
      child.kill("SIGTERM");
      // A config that loops for ever cannot answer the signal. Being killed is safe.
      const timer = setTimeout(() => child.kill("SIGKILL"), 10_000);
      await closed;
      clearTimeout(timer);
    },
  };
}

type LogEntry = { service: ServiceName; level: string; msg: string } & Record<string, unknown>;

/** Undefined for what the user's own code prints. */
function parseLog(line: string): LogEntry | undefined {
  try {
    const entry = JSON.parse(line);
    return entry.service && entry.level ? entry : undefined;
  } catch {
    return undefined;
  }
}
