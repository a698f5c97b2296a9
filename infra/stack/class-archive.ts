import { once } from "node:events";
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import { tryLock } from "./lock.js";
import { spawnTethered } from "./tether.js";

/** The JVM's class data sharing archive for a folder of jars. It more than halves the time that Kafka takes to start. */
export class ClassArchive {
  readonly #java: string;
  readonly #jars: string;
  readonly #file: string;

  constructor(java: string, jars: string) {
    this.#java = java;
    this.#jars = jars;
    // An archive fits only the JVM that made it.
    this.#file = join(jars, `classes-${Math.round(statSync(java).mtimeMs)}.jsa`);
  }

  /** The flag that uses the archive or, while there is none, lists the classes that belong in it. */
  flag(classList: string): string {
    return existsSync(this.#file) ? `-XX:SharedArchiveFile=${this.#file}` : `-XX:DumpLoadedClassList=${classList}`;
  }

  /** Builds a missing archive with spare CPU. If this process ends first, the next one tries again. */
  async build(classList: string): Promise<void> {
    const release = !existsSync(this.#file) && (await tryLock(this.#jars));
    if (!release) return;
    try {
      const [list, draft] = [`${this.#file}.list`, `${this.#file}.draft`];
      // The JVM is still writing the list, so its last line may be cut short.
      writeFileSync(list, readFileSync(classList, "utf8").replace(/[^\n]*$/, ""));
      const dump = ["-Xshare:dump", `-XX:SharedClassListFile=${list}`, `-XX:SharedArchiveFile=${draft}`];
      const args = ["-n", "19", this.#java, "-XX:+UseSerialGC", ...dump, "-cp", join(this.#jars, "*")];
      const child = spawnTethered({ file: "nice", args }, "ignore");
      child.unref();
      (child.stdin as Socket).unref();
      const [code] = await once(child, "exit");
      if (code === 0) renameSync(draft, this.#file);
    } finally {
      release();
    }
  }
}
