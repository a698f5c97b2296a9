import { fork } from "node:child_process";
import type { Calls } from "./fakes-process.ts";

/** The fakes have a process of their own, so that the load generator never delays them. */
export class Fakes {
  readonly #child = fork(new URL("fakes-process.ts", import.meta.url), { serialization: "advanced" });
  readonly #waiting = new Map<number, (result: never) => void>();
  readonly pid = this.#child.pid!;
  #calls = 0;

  constructor() {
    this.#child.on("message", ({ id, result }: { id: number; result: never }) => {
      this.#waiting.get(id)!(result);
      this.#waiting.delete(id);
    });
    this.#child.on("exit", (code) => {
      if (code) throw new Error("The fakes crashed.");
    });
  }

  call<Name extends keyof Calls>(
    name: Name,
    ...args: Parameters<Calls[Name]>
  ): Promise<Awaited<ReturnType<Calls[Name]>>> {
    const id = this.#calls++;
    this.#child.send({ id, name, args });
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }

  close(): void {
    this.#child.kill();
  }
}
