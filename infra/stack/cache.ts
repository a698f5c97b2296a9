import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { tryLock } from "./lock.js";

export type Log = (line: string) => void;

export function cacheDir(): string {
  const { ONCEPOST_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  if (ONCEPOST_CACHE_DIR) return resolve(ONCEPOST_CACHE_DIR);
  // Root runs Postgres as another user, who could not reach a program under root's home.
  if (process.getuid?.() === 0) return "/var/cache/oncepost";
  return join(XDG_CACHE_HOME || join(homedir(), ".cache"), "oncepost");
}

export interface Download {
  /** The folder's name in the cache. It includes whatever version the content depends on. */
  name: string;
  title: string;
  fetchInto(folder: string): Promise<void>;
}

const underWay = new Map<string, Promise<string>>();

/** A download's folder, if it is complete. */
export function downloaded(name: string): string | undefined {
  const folder = join(cacheDir(), name);
  return existsSync(join(folder, ".complete")) ? folder : undefined;
}

/** Gives a download's folder, fetching it first if need be. One that was interrupted is fetched afresh. */
export async function cached(download: Download, log: Log): Promise<string> {
  const { name } = download;
  const folder = downloaded(name) ?? underWay.get(name);
  if (folder) return folder;
  const fetching = fetchOnce(download, log).finally(() => underWay.delete(name));
  underWay.set(name, fetching);
  return fetching;
}

async function fetchOnce(download: Download, log: Log): Promise<string> {
  const folder = join(cacheDir(), download.name);
  mkdirSync(cacheDir(), { recursive: true });

  const began = Date.now();
  const seconds = (): number => Math.round((Date.now() - began) / 1000);
  log(`Downloading ${download.title} into ${cacheDir()} (first time only)`);
  const progress = setInterval(() => log(`  still downloading ${download.title} (${seconds()} s)`), 5000);
  // One lock for the whole cache, since two Mavens at once can corrupt the repository that they share.
  let release: (() => void) | undefined;
  try {
    while (!(release = await tryLock(cacheDir()))) await sleep(200);
    if (!downloaded(download.name)) {
      rmSync(folder, { recursive: true, force: true });
      await download.fetchInto(folder);
      writeFileSync(join(folder, ".complete"), "");
    }
  } finally {
    clearInterval(progress);
    release?.();
  }
  log(`Downloaded ${download.title} in ${seconds()} s`);
  return folder;
}
