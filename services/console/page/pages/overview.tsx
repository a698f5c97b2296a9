import type { VNode } from "preact";
import { routes, type Output } from "@oncepost/console/api/routes";
import { api } from "../lib/api.js";
import { compact, count, duration, number, utc } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { href, refine, type Query } from "../lib/route.js";
import { Chart } from "../ui/chart.js";
import { Card, Loaded, Page, type Tone } from "../ui/content.js";
import { Tabs } from "../ui/controls.js";
import { Rejections } from "./rejections.js";

type Figures = Output<"overview">;
type Stage = Output<"backlog">["stages"][number];

export function Overview({ query, backlog }: { query: Query; backlog?: Output<"backlog"> }): VNode {
  const { tenant } = query;
  const windows = routes.overview.input.shape.window;
  const window = windows.catch("24h").parse(query.window);
  const load = useLoad(() => api().overview({ tenant, window }), [tenant, window], { every: 15_000 });
  const options = windows.unwrap().options.map((option) => [option, option.replace(/\d+/, "$& ")] as const);
  return (
    <Page
      title="Overview"
      actions={<Tabs label="Period" options={options} value={window} onChange={(window) => refine({ window })} />}
    >
      {load.data && <Totals totals={load.data.totals} />}
      {backlog && (
        <Card title="Oldest work at each stage" aside={<small>Right now</small>}>
          <ol class="stages">
            {backlog.stages.map((stage) => (
              <Waiting key={stage.stage} {...stage} />
            ))}
          </ol>
        </Card>
      )}
      <Loaded load={load}>{(figures) => <Charts {...figures} />}</Loaded>
      <Rejections tenant={tenant} window={window} />
    </Page>
  );
}

function Totals({ totals: { events, feedback, duplicate, operations, latency } }: Pick<Figures, "totals">): VNode {
  const time = (ms: number | null): string => (ms === null ? "–" : duration(ms));
  const tiles = [
    ["Events", number(events), `plus ${count(feedback, "feedback event")}`],
    ["Sent", number(operations.accepted), `${number(operations.waiting)} on the way`],
    ["Repeats prevented", number(duplicate), "events about a known fact"],
    ["Failed", number(operations.failed), `and ${number(operations.unknown)} unknown`],
    ["Webhook to send", time(latency.p50), `median; p99 ${time(latency.p99)}`],
  ];
  return (
    <dl class="tiles">
      {tiles.map(([name, value, note]) => (
        <div key={name} class="card">
          <dt>{name}</dt>
          <dd>
            <strong>{value}</strong>
            <small>{note}</small>
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** `patience` is the age, in minutes, from which a stage looks stuck. */
const STAGES: Record<Stage["stage"], { name: string; unit: string; patience: number; path?: string }> = {
  events: { name: "Events in Kafka", unit: "event", patience: 1 },
  feedback: { name: "Feedback in Kafka", unit: "event", patience: 5 },
  parked: { name: "Parked", unit: "event", patience: 15, path: "/parked" },
  outbox: { name: "Outbox", unit: "row", patience: 1 },
  due: { name: "Due to send", unit: "operation", patience: 1, path: "/pending" },
  unknown: { name: "Unknown", unit: "operation", patience: 5, path: "/unknown" },
};

function Waiting({ stage, count: waiting, oldestAt }: Stage): VNode {
  const { name, unit, patience, path } = STAGES[stage];
  const age = oldestAt ? Math.max(0, Date.now() - Date.parse(oldestAt)) : 0;
  const tone: Tone = waiting === null ? "bad" : waiting === 0 ? "good" : age > patience * 60_000 ? "warn" : "busy";
  const note =
    waiting === null ? "Kafka does not answer" : waiting ? `${count(waiting, unit)} waiting` : "nothing waiting";
  return (
    <li class={tone}>
      <span class="dot">{name}</span>
      <strong title={oldestAt ? utc(oldestAt) : undefined}>
        {oldestAt ? duration(age) : waiting === 0 ? "Clear" : "–"}
      </strong>
      <small>{path && waiting ? <a href={href(path)}>{note}</a> : note}</small>
    </li>
  );
}

function Charts({ series, stepMs }: Figures): VNode {
  const shared = { points: series, stepMs };
  const counts = { ...shared, kind: "bars", format: compact } as const;
  return (
    <div class="halves">
      <Chart
        {...counts}
        title="Events received"
        series={[
          { name: "Business", tone: "busy", value: (at) => at.events },
          { name: "Feedback", tone: "quiet", value: (at) => at.feedback },
        ]}
      />
      <Chart
        {...counts}
        title="Decisions"
        series={[
          { name: "Admitted", tone: "busy", value: (at) => at.admitted },
          { name: "Duplicate", tone: "warn", value: (at) => at.duplicate },
          { name: "Skipped", tone: "quiet", value: (at) => at.skipped },
        ]}
      />
      <Chart
        {...counts}
        title="Outcomes"
        series={[
          { name: "Sent", tone: "good", value: (at) => at.operations.accepted },
          { name: "Waiting", tone: "busy", value: (at) => at.operations.waiting },
          { name: "Failed", tone: "bad", value: (at) => at.operations.failed },
          { name: "Unknown", tone: "doubt", value: (at) => at.operations.unknown },
          { name: "Withheld", tone: "quiet", value: (at) => at.operations.skipped + at.operations.canceled },
        ]}
      />
      <Chart
        {...shared}
        kind="lines"
        format={duration}
        title="Webhook to send"
        series={[
          { name: "p50", tone: "busy", value: (at) => at.latency.p50 },
          { name: "p95", tone: "warn", value: (at) => at.latency.p95 },
          { name: "p99", tone: "quiet", value: (at) => at.latency.p99 },
        ]}
      />
    </div>
  );
}
