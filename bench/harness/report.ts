/** Keyed by column heading. */
export type Row = Record<string, string | number | undefined>;

export type Figures = Partial<Record<string, number>>;

export interface Target {
  target: string;
  /** Absent when a contender that it needs was left out or void. */
  measured: number | undefined;
  least?: number;
  most?: number;
}

export interface Report {
  title: string;
  tables: Row[][];
  targets: Target[];
  /** Why each void run is void. */
  voided: string[];
  /** Every run, for JSON. */
  runs?: unknown;
}

/** By nearest rank, so it is always a value that was measured. */
export function percentile(values: number[], percent: number): number | undefined {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1];
}

export function median(values: number[]): number | undefined {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return sorted.length > 0 ? (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2 : undefined;
}

/** The median of each figure, over the runs that have it. */
export function medians(runs: Figures[]): Figures {
  const names = [...new Set(runs.flatMap((run) => Object.keys(run)))];
  return Object.fromEntries(names.map((name) => [name, median(runs.flatMap((run) => run[name] ?? []))]));
}

/** Two tables of medians, each with a row for every contender. */
export function figuresAndCpu(
  heading: string,
  results: Map<{ title: string }, { figures: Figures; cpu: Figures }[]>,
): Row[][] {
  const rows = (first: string, part: "figures" | "cpu"): Row[] =>
    [...results].map(([{ title }, runs]) => ({ [first]: title, ...medians(runs.map((run) => run[part])) }));
  return [rows(heading, "figures"), rows("CPU µs an email", "cpu")];
}

/** Puts a label before the name of each figure. */
export function labelled(label: string, figures: Figures): Figures {
  return Object.fromEntries(Object.entries(figures).map(([name, value]) => [`${label}: ${name}`, value]));
}

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function ratio(ours: number | undefined, theirs: number | undefined): number | undefined {
  return ours === undefined || !theirs ? undefined : ours / theirs;
}

export function markdown({ title, tables, targets, voided }: Report): string {
  const verdicts = targets.flatMap(({ target, measured, least, most }) => {
    if (measured === undefined) return [];
    const goal = least !== undefined ? `at least ${least}` : most !== undefined ? `at most ${most}` : undefined;
    const met = measured >= (least ?? -Infinity) && measured <= (most ?? Infinity);
    return [{ Figure: target, Measured: measured, Target: goal, Met: goal && (met ? "yes" : "NO") }];
  });
  const blocks = [...tables, verdicts].filter((rows) => rows.length > 0).map(table);
  return `${[`## ${title}`, ...blocks, ...voided.map((reason) => `Void: ${reason}`)].join("\n\n")}\n`;
}

function table(rows: Row[]): string {
  const headings = [...new Set(rows.flatMap((row) => Object.keys(row)))];
  const lines = [headings, ...rows.map((row) => headings.map((heading) => show(row[heading])))];
  const widths = headings.map((_, column) => Math.max(3, ...lines.map((line) => line[column]!.length)));
  const rule = widths.map((width) => "-".repeat(width));
  return lines
    .toSpliced(1, 0, rule)
    .map((line) => `| ${line.map((cell, column) => cell.padEnd(widths[column]!)).join(" | ")} |`)
    .join("\n");
}

export function show(value: Row[string]): string {
  if (typeof value !== "number") return value ?? "";
  return value.toLocaleString("en-US", { maximumFractionDigits: value >= 100 ? 0 : value >= 10 ? 1 : 2 });
}
