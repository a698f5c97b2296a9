import { execFile } from "node:child_process";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { ConfigError } from "@oncepost/core/config/error";
import { cached, downloaded, type Log } from "./cache.js";
import { runToEnd } from "./tether.js";

interface Program {
  title: string;
  /** The names that it goes by, where they differ from ours. */
  files?: string[];
  /** Without one, Debian's package is unpacked into the cache. */
  conda?: string;
  apt?: string;
  /** Folders off the PATH where systems keep it. */
  folders?(): string[];
  accepts?(file: string): Promise<boolean>;
}

const PROGRAMS = {
  java: {
    title: "Java 17 or newer",
    conda: "openjdk=17",
    apt: "default-jre-headless",
    folders: () => (process.env.JAVA_HOME ? [join(process.env.JAVA_HOME, "bin")] : []),
    accepts: async (file) => (await majorVersion(file)) >= 17,
  },
  mvn: { title: "Maven", conda: "maven", apt: "maven" },
  postgres: {
    title: "Postgres 15 or newer",
    conda: "postgresql=17",
    apt: "postgresql",
    folders: () => [...binFolders("/usr/lib/postgresql", /^\d+$/), ...binFolders("/usr", /^pgsql-/)],
    accepts: async (file) => existsSync(beside(file, "initdb")) && (await majorVersion(file)) >= 15,
  },
  "redis-server": {
    title: "Redis or Valkey",
    files: ["redis-server", "valkey-server"],
    conda: "redis-server",
    apt: "redis-server",
  },
  pgbouncer: { title: "PgBouncer", conda: "pgbouncer", apt: "pgbouncer", folders: () => ["/usr/sbin"] },
  mailpit: { title: "Mailpit", conda: "mailpit" },
  helm: { title: "Helm", conda: "kubernetes-helm" },
  // conda-forge's Prometheus comes without it. Debian 13 gives it a package of its own.
  promtool: { title: "promtool", apt: "^prom(tool|etheus)$" },
  "docker-compose": { title: "Docker Compose", conda: "docker-compose" },
  node24: {
    title: "Node.js 24",
    files: ["node"],
    conda: "nodejs=24",
    accepts: async (file) => (await majorVersion(file)) === 24,
  },
} satisfies Record<string, Program>;

export type ProgramName = keyof typeof PROGRAMS;

export class MissingProgram extends ConfigError {}

/** The path of a program: the system's if it has a fit one, else conda-forge's, installed into the cache. */
export async function program(name: ProgramName, log: Log = console.error): Promise<string> {
  const wanted: Program = PROGRAMS[name];
  const files = wanted.files ?? [name];
  for (const file of find(files, [...pathFolders(), ...(wanted.folders?.() ?? [])])) {
    if ((await wanted.accepts?.(file)) ?? true) return file;
  }
  if (!wanted.conda) return join(await unpack(name, wanted, log), "usr/bin", name);
  const prefix = downloaded(`conda-${name}`) ?? (await install(name, { ...wanted, conda: wanted.conda }, log));
  return join(prefix, "bin", files[0] ?? name);
}

/** Another program of the same installation, such as Postgres's `pg_dump`. */
export function beside(file: string, name: string): string {
  return join(dirname(realpathSync(file)), name);
}

function install(name: string, { title, conda, apt }: Program & { conda: string }, log: Log): Promise<string> {
  const installer = onPath("micromamba", "mamba", "conda");
  if (!installer) {
    const how = apt ? ` (on Debian or Ubuntu: apt install ${apt})` : "";
    throw new MissingProgram(`${title} is missing. Install it${how}, or install micromamba, which can fetch it.`);
  }
  const fetchInto = (prefix: string): Promise<void> =>
    runToEnd(`install ${title} from conda-forge`, {
      file: installer,
      args: ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "-c", "conda-forge", conda],
    });
  return cached({ name: `conda-${name}`, title, fetchInto }, log);
}

/** Unlike an install, this needs no root and starts no server. */
function unpack(name: string, { title, apt }: Program, log: Log): Promise<string> {
  if (!apt || !onPath("apt-get")) throw new MissingProgram(`${title} is missing. Put it on the PATH.`);
  const script = `mkdir "$1" && cd "$1" && apt-get download "$2" && for deb in *.deb; do dpkg-deb -x "$deb" . || exit; done`;
  const fetchInto = (folder: string): Promise<void> =>
    runToEnd(`fetch ${title} with apt-get`, { file: "sh", args: ["-c", script, "sh", folder, apt] });
  return cached({ name: `apt-${name}`, title, fetchInto }, log);
}

export function onPath(...names: string[]): string | undefined {
  return find(names, pathFolders())[0];
}

function pathFolders(): string[] {
  return (process.env.PATH ?? "").split(delimiter).filter(Boolean);
}

function find(files: string[], folders: string[]): string[] {
  return files.flatMap((file) => folders.map((folder) => join(folder, file))).filter((file) => existsSync(file));
}

function binFolders(parent: string, pattern: RegExp): string[] {
  const versions = existsSync(parent) ? readdirSync(parent).filter((name) => pattern.test(name)) : [];
  return versions.reverse().map((version) => join(parent, version, "bin"));
}

async function majorVersion(file: string): Promise<number> {
  const { stdout } = await promisify(execFile)(file, ["--version"]).catch(() => ({ stdout: "" }));
  return Number(/\d+/.exec(stdout)?.[0]);
}
