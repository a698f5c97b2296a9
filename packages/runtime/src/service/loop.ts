import { describeError } from "@oncepost/core/config/error";
import { backoff } from "@oncepost/core/duration";
import type { Log } from "./log.js";

export interface Loop {
  /** Cuts the present pause short, or the next one if a step is running. */
  wake(): void;
  /** Resolves when the running step has ended. */
  stop(): Promise<void>;
}

/** Does one round of a duty, and says how many milliseconds to pause before the next. */
export type LoopStep = () => Promise<number>;

/** Repeats a step until stopped. A step that throws is logged and tried again with backoff. */
export function startLoop(name: string, log: Log, step: LoopStep, mostBackoffMs = 2000): Loop {
  let stopped = false;
  let woken = false;
  let failures = 0;
  let resume: (() => void) | undefined;

  async function run(): Promise<void> {
    while (!stopped) {
      woken = false;
      let pauseMs: number;
      try {
        pauseMs = await step();
        if (failures > 0 && !stopped) log.info({ loop: name }, "recovered");
        failures = 0;
      } catch (error) {
        // A long outage logs its 1st, 2nd, 4th, 8th… failure.
        if (Number.isInteger(Math.log2(++failures))) log.warn({ loop: name, failures }, describeError(error));
        pauseMs = backoff(failures, 100, mostBackoffMs);
      }
      if (stopped || (failures === 0 && (woken || pauseMs === 0))) continue;
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => (timer = setTimeout((resume = resolve), pauseMs)));
      clearTimeout(timer);
    }
  }

  const running = Promise.resolve().then(run);
  return {
    wake() {
      woken = true;
      if (failures === 0) resume?.();
    },
    stop() {
      stopped = true;
      resume?.();
      return running;
    },
  };
}
