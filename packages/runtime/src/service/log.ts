import { destination, pino, type Logger } from "pino";
import { choiceSetting } from "./settings.js";

export type Log = Logger;

const LEVELS = ["debug", "info", "warn", "error", "silent"] as const;

/** JSON lines on standard output. Log ids and counts: never a secret, an address or a body. */
export function openLog(service: string): Log {
  const level = choiceSetting("ONCEPOST_LOG_LEVEL", LEVELS) ?? "info";
  // When nobody reads the output, lines are dropped rather than kept without bound.
  const output = destination({ sync: false, maxLength: 16 * 1024 * 1024 });
  // A write costs more than a line, so the lines of one turn of the event loop share one.
  let lines = "";
  const flush = (): void => {
    if (lines) output.write(lines);
    lines = "";
  };
  const write = (line: string): void => {
    if (!lines) setImmediate(flush);
    lines += line;
  };
  process.prependListener("exit", flush);
  return pino({ level, base: { service }, formatters: { level: (label) => ({ level: label }) } }, { write });
}
