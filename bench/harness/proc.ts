// What Linux says that processes have used.
import { readdirSync, readFileSync } from "node:fs";
import { sum } from "./report.ts";

/** CPU microseconds, by part. */
export type Cpu = Record<string, number>;

const TICK_MICROSECONDS = 10_000;

interface Stat {
  name: string;
  parent: number;
  own: number;
  /** Of its children that have ended. */
  reaped: number;
}

function stat(path: string): Stat | undefined {
  let text: string;
  try {
    text = readFileSync(`/proc/${path}/stat`, "utf8");
  } catch {
    return undefined; // It ended while we looked.
  }
  const [, name = "", rest = ""] = /\((.*)\) (.*)/s.exec(text) ?? [];
  const fields = rest.split(" ").map(Number);
  const cpu = (from: number): number => sum(fields.slice(from, from + 2)) * TICK_MICROSECONDS;
  return { name, parent: fields[1]!, own: cpu(11), reaped: cpu(13) };
}

export function processCpu(pid: number): number {
  return stat(`${pid}`)?.own ?? 0;
}

/** A process with its children, living or not, as Postgres runs. */
export function familyCpu(pid: number): number {
  const others = readdirSync("/proc").flatMap((entry) => (/^\d+$/.test(entry) && stat(entry)) || []);
  const head = stat(`${pid}`);
  return sum([head?.own ?? 0, head?.reaped ?? 0, ...others.filter((one) => one.parent === pid).map((one) => one.own)]);
}

/** The threads that have one of these names. */
export function threadCpu(pid: number, names: readonly string[]): Cpu {
  const threads = readdirSync(`/proc/${pid}/task`).flatMap((id) => stat(`${pid}/task/${id}`) ?? []);
  return Object.fromEntries(threads.filter(({ name }) => names.includes(name)).map(({ name, own }) => [name, own]));
}

/** What each part used between two readings, for each unit of work. */
export function cpuPer(units: number, before: Cpu, after: Cpu): Cpu {
  return Object.fromEntries(Object.entries(after).map(([part, used]) => [part, (used - (before[part] ?? 0)) / units]));
}

export function peakMegabytes(pid: number): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}
