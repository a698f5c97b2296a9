import { styleText } from "node:util";

type Cell = string | number | boolean | null | undefined;
export type Columns<Row> = Record<string, (row: Row) => Cell>;

/** Strangers chose much of what is printed, and must not be able to steer the terminal. */
export function plain(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, (found) => (found === "\r" ? "" : "\ufffd"));
}

/** Rows under their headings, in columns. A column with nothing in it is left out. */
export function table<Row>(rows: readonly Row[], columns: Columns<Row>, empty = "None."): string {
  if (rows.length === 0) return empty;
  const filled = Object.entries(columns)
    .map(([heading, read]) => [heading, ...rows.map((row) => plain(String(read(row) ?? "")).replace(/\s+/g, " "))])
    .filter((cells) => cells.slice(1).some(Boolean));
  const widths = filled.map((cells) => cells.reduce((most, { length }) => Math.max(most, length), 0));
  const line = (at: number): string =>
    filled
      .map((cells, column) => cells[at]!.padEnd(widths[column]!))
      .join("  ")
      .trimEnd();
  return [styleText("dim", line(0)), ...rows.map((_, index) => line(index + 1))].join("\n");
}

export function heading(text: string): string {
  return styleText("bold", text);
}

/** An API time, in UTC to the second. */
export function when(time: string | null): string {
  return time ? `${new Date(time).toISOString().slice(0, 19).replace("T", " ")}Z` : "";
}

export function span(ms: number | null): string {
  if (ms === null) return "";
  const units = [
    ["d", 86_400_000],
    ["h", 3_600_000],
    ["min", 60_000],
    ["s", 1000],
  ] as const;
  const [unit, size] = units.find(([, size]) => ms >= size) ?? ["ms", 1];
  return `${Number((ms / size).toFixed(size > 1 && ms < 10 * size ? 1 : 0))} ${unit}`;
}

export function age(time: string | null): string {
  return time ? span(Math.max(0, Date.now() - Date.parse(time))) : "";
}
