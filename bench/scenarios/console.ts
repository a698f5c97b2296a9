import type { Client } from "@oncepost/console/api/client";
import type { Bench } from "../harness/bench.ts";
import { ONCEPOST } from "../harness/contenders.ts";
import { makeHistory, startOnHistory } from "../harness/history.ts";
import { median, show, type Report, type Row } from "../harness/report.ts";
import { timed } from "../harness/time.ts";
import type { Trial } from "../harness/trial.ts";

const TRIES = 5;

/** One real order's names. Each try asks about another order, so that none finds its rows in a cache. */
type Terms = Record<"address" | "order" | "message id" | "event id" | "resource", string>;

/** Gives how many things it found. */
type Query = (api: Client, terms: Terms) => Promise<number>;

const search =
  (input: (terms: Terms) => Parameters<Client["search"]>[0]): Query =>
  async (api, terms) => {
    const { operations, events } = await api.search(input(terms));
    return operations.items.length + events.items.length;
  };

const TERMS = ["address", "order", "message id", "event id", "resource"] as const;

const FINDING: [string, Query][] = [
  ...TERMS.map((term): [string, Query] => [`Search by ${term}`, search((terms) => ({ q: terms[term] }))]),
  ["Search: the newest", search(() => ({}))],
  ["Search: one rule's accepted mail", search(() => ({ rule: "receipt", state: "accepted" }))],
  ["Search: duplicates", search(() => ({ outcome: "duplicate" }))],
  ["Search: three days ago", search(() => ({ until: new Date(Date.now() - 3 * 86_400_000).toISOString() }))],
  ...TERMS.map((term): [string, Query] => [
    `Timeline by ${term}`,
    async (api, terms) => (await api.timeline({ q: terms[term] })).entries.length,
  ]),
  ...(["1h", "24h", "7d"] as const).map((window): [string, Query] => [
    `Overview of ${window}`,
    async (api) => (await api.overview({ window })).totals.operations.accepted,
  ]),
  ["Backlog", async (api) => (await api.backlog({})).stages.length],
];

/** The hard case for a filter: nothing matches, so it has the whole history to look through. */
const FRUITLESS: [string, Query][] = [
  ["Search: an unknown term", search(() => ({ q: "nobody@example.org" }))],
  ["Search: failed mail", search(() => ({ state: "failed" }))],
  ["Search: canceled mail", search(() => ({ state: "canceled" }))],
  ["Search: a rule that never ran", search(() => ({ rule: "ticket" }))],
  ["Search: a type that never came", search(() => ({ type: "charge.refunded" }))],
];

export async function consoleQueries(bench: Bench): Promise<Report> {
  const { stored = 1_000_000 } = bench.options;
  const rows = await bench.run(ONCEPOST, async (trial) => {
    await makeHistory(trial, stored);
    await startOnHistory(trial);
    return trial.profiled(() => askAll(trial));
  });

  const slowest = (kind: string): number | undefined =>
    rows &&
    Math.max(...rows.filter((row) => String(row.Query).startsWith(kind)).map((row) => Number(row["Median ms"])));
  return {
    title: `The console, with ${show(stored)} operations stored`,
    tables: [rows ?? []],
    targets: ["Search", "Timeline", "Overview"].map((kind) => ({
      target: `${kind}: slowest median, ms`,
      measured: slowest(kind),
      most: 200,
    })),
    voided: bench.takeVoided(),
  };
}

async function askAll(trial: Trial): Promise<Row[]> {
  const queries = [...FINDING, ...FRUITLESS];
  const orders = await trial.storage.query<Terms>(
    `select address, record_id as order, o.provider_id as "message id", e.provider_id as "event id", resource
     from (select * from oncepost.operations order by created_at desc limit $1) as o
     join oncepost.events e on e.id = o.event_id`,
    queries.length * TRIES,
  );
  const rows: Row[] = [];
  for (const query of queries) {
    const [name, ask] = query;
    const times: number[] = [];
    let found = 0;
    for (const terms of orders.splice(0, TRIES)) {
      times.push(await timed(async () => (found = await ask(trial.api, terms))));
      if (found > 0 === FRUITLESS.includes(query)) throw new Error(`"${name}" found ${found}`);
    }
    rows.push({ Query: name, Found: found, "Median ms": median(times), "Slowest ms": Math.max(...times) });
  }
  return rows;
}
