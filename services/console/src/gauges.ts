import type { Service } from "@oncepost/runtime/service/service";
import type { Database } from "@oncepost/runtime/store/database";
import { INCIDENT_KINDS, openIncidents } from "@oncepost/runtime/store/incidents";
import type { Output } from "./api/routes.js";
import type { Unsent } from "./handler.js";
import { recent } from "./recent.js";

/** How long a scrape waits for a fresh reading before getting the last one. */
export const SCRAPE_MS = 3000;

export type Backlog = Unsent<Output<"backlog">>;

/** What cannot be measured has no sample, so that it is never taken for zero. */
export function exposeBacklog({ metrics }: Service, read: (waitMs: number) => Promise<Backlog | undefined>): void {
  function gauge(name: string, help: string, label: string, values: (backlog: Backlog) => [string, number][]): void {
    metrics.gauge(name, help, [label], async (gauge) => {
      const backlog = await read(2 * SCRAPE_MS);
      gauge.reset();
      for (const [key, value] of backlog ? values(backlog) : []) gauge.set({ [label]: key }, value);
    });
  }
  const measured = ({ stages }: Backlog): Backlog["stages"] => stages.filter(({ count }) => count !== null);
  gauge("backlog", "Work that waits at each stage.", "stage", (backlog) =>
    measured(backlog).map(({ stage, count }) => [stage, count!]),
  );
  gauge("backlog_oldest_seconds", "The age of the oldest work at each stage.", "stage", (backlog) =>
    measured(backlog).map(({ stage, oldestAt }) => [
      stage,
      oldestAt ? Math.max(0, Date.now() - +new Date(oldestAt)) / 1000 : 0,
    ]),
  );
  gauge("work", "The length of each work list.", "list", ({ counts }) =>
    Object.entries(counts).map(([list, count]) => [list === "deadLetters" ? "dead_letters" : list, count]),
  );
}

export function exposeIncidents({ metrics }: Service, db: Database): void {
  const read = recent(() => openIncidents(db), 2);
  metrics.gauge("incidents", "Open incidents. One of the kind restored halts all sending.", ["kind"], async (gauge) => {
    const open = await read(SCRAPE_MS);
    gauge.reset();
    if (open) for (const kind of INCIDENT_KINDS) gauge.set({ kind }, open.filter((one) => one.kind === kind).length);
  });
}
