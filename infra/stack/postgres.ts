import { spawnSync } from "node:child_process";
import { chownSync, closeSync, existsSync, mkdirSync, openSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isListening } from "./lock.js";
import { freePort, LOOPBACK } from "./ports.js";
import { beside, program } from "./programs.js";
import { keptSecret } from "./secret.js";
import { Server, type Settings, type Site } from "./server.js";
import { type Command, runToEnd } from "./tether.js";

const NOBODY = 65_534;

/** Whom to run Postgres or PgBouncer as. Both refuse to run as root; any other user stays who they are. */
export function unprivilegedUser(): Command["user"] {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string): number => Number(spawnSync("id", [flag, "postgres"]).stdout) || NOBODY;
  return { uid: id("-u"), gid: id("-g") };
}

export async function postgresServer(site: Site, extra: Settings = {}): Promise<{ server: Server; url: string }> {
  const postgres = await program("postgres", site.log);
  const port = await freePort();
  const home = join(site.dataDir, "postgres");
  const user = unprivilegedUser();
  mkdirSync(home, { recursive: true, mode: 0o700 });
  // Without a password, any user of this machine could run commands as ours.
  const password = keptSecret(join(home, "password"));
  if (user) for (const path of [home, join(home, "password")]) chownSync(path, user.uid, user.gid);

  // Another user may be barred from a folder above the data, so that user reaches it through an open descriptor.
  const seenHome = user && process.platform === "linux" ? "/proc/self/fd/3" : home;
  const command = (file: string, args: string[]): Command & { descriptor: number } => {
    return { file, args, user, cwd: "/", env: { LC_ALL: "C" }, descriptor: openSync(home, "r"), orphanSignal: "QUIT" };
  };

  async function initialise(): Promise<void> {
    rmSync(join(home, "draft"), { recursive: true, force: true });
    const access = ["--username=oncepost", "--auth=scram-sha-256", `--pwfile=${seenHome}/password`];
    const initdb = command(beside(postgres, "initdb"), [`--pgdata=${seenHome}/draft`, "--encoding=UTF8", ...access]);
    await runToEnd("create the local database", initdb).finally(() => closeSync(initdb.descriptor));
    renameSync(join(home, "draft"), join(home, "data"));
  }

  const settings = { port, listen_addresses: LOOPBACK, unix_socket_directories: "", max_connections: 200, ...extra };
  const server = new Server({
    name: "Postgres",
    port,
    logFile: `${home}.log`,
    ready: /ready to accept connections/,
    held: /is still in use|"postmaster.pid" already exists/,
    stopSignal: "SIGINT",
    onDeath: site.onDeath,
    prepare: async () => {
      if (!existsSync(join(home, "data"))) await initialise();
      await dropStalePidFile(join(home, "data", "postmaster.pid"));
      const flags = Object.entries(settings).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
      return command(postgres, ["-D", `${seenHome}/data`, ...flags]);
    },
  });
  return { server, url: `postgres://oncepost:${password}@${LOOPBACK}:${port}/postgres` };
}

/** Postgres takes any process with its old pid for itself. Its shared memory still keeps it from starting beside a survivor. */
async function dropStalePidFile(file: string): Promise<void> {
  const port = existsSync(file) && Number(readFileSync(file, "utf8").split("\n")[3]);
  if (!port || !(await isListening({ host: LOOPBACK, port }))) rmSync(file, { force: true });
}
