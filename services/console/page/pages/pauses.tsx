import type { VNode } from "preact";
import type { Output } from "@oncepost/console/api/routes";
import { api, known, manyTenants } from "../lib/api.js";
import { utc } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import type { Query } from "../lib/route.js";
import { Ask } from "../repairs/single.js";
import { Badge, Card, Loaded, Page, Time } from "../ui/content.js";
import { Reason } from "../ui/dialog.js";
import { Table } from "../ui/table.js";
import { tenantColumn } from "./filters.js";

type Pause = Output<"pauses">["items"][number];

export function Pauses({ query: { tenant } }: { query: Query }): VNode {
  const load = useLoad(() => api().pauses({ tenant }), tenant);
  const { rules, mailers, caller } = known();
  const scope = tenant ?? caller.tenant ?? "";
  const noteOn = ({ shadow, start }: (typeof rules)[number]): string =>
    [shadow && "Shadow mode: decides, sends nothing", start && `Starts at ${utc(start)}`].filter(Boolean).join(". ");
  return (
    <Page
      title="Pauses"
      lead="A pause holds back sends within 2 seconds. Events are still taken and decided, and nothing is dropped."
    >
      <Loaded load={load}>
        {({ items }) => (
          <>
            {items.length > 0 && <Paused pauses={items} />}
            <div class="halves">
              <Card title="Rules">
                <Switches
                  kind="rule"
                  scope={scope}
                  pauses={items}
                  of={rules.map((rule) => ({ ...rule, note: noteOn(rule) }))}
                />
              </Card>
              <Card title="Mailers and endpoints">
                <Switches kind="mailer" scope={scope} pauses={items} of={mailers.map((name) => ({ name }))} />
              </Card>
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Paused({ pauses }: { pauses: Pause[] }): VNode {
  const resume = ({ kind, name, tenant }: Pause): VNode => (
    <Ask
      route="resume"
      verb="Resume"
      title={`Resume the ${kind} ${name}`}
      whyNot={!tenant && known().caller.tenant !== null && "It is paused for every tenant, and your token is for one."}
      act={(field) => api().resume({ kind, name, tenant: tenant || undefined, reason: field("reason") || undefined })}
    >
      <p>What has waited for {tenant || "every tenant"} is sent now, if it is still right to send.</p>
      <Reason optional />
    </Ask>
  );
  return (
    <Card title="Paused now">
      <Table
        rows={pauses}
        columns={[
          {
            title: "What",
            cell: ({ kind, name }) => (
              <>
                <strong>{name}</strong> <span class="muted">{kind}</span>
              </>
            ),
          },
          tenantColumn(),
          {
            title: "Reason",
            kind: "text",
            cell: ({ reason }) => reason ?? <span class="muted">Paused for every tenant</span>,
          },
          { title: "Since", cell: ({ pausedAt }) => <Time at={pausedAt} /> },
          {
            title: "Ends",
            cell: ({ until }) =>
              until ? (
                <>
                  By itself, <Time at={until} due />
                </>
              ) : (
                "When resumed"
              ),
          },
          { title: "", kind: "end", cell: resume },
        ]}
      />
    </Card>
  );
}

interface SwitchesProps {
  kind: Pause["kind"];
  /** The tenant that a new pause is for, or empty for all. */
  scope: string;
  of: { name: string; note?: string }[];
  pauses: Pause[];
}

function Switches({ kind, scope, of, pauses }: SwitchesProps): VNode {
  const rows = of.map((one) => ({
    ...one,
    on: pauses.filter((pause) => pause.kind === kind && pause.name === one.name),
  }));
  return (
    <Table
      rows={rows}
      columns={[
        {
          title: "Name",
          kind: "text",
          cell: ({ name, note }) => (
            <>
              {name}
              {note && <small>{note}</small>}
            </>
          ),
        },
        {
          title: "State",
          cell: ({ on }) =>
            on.length === 0 ? (
              <Badge tone="good">Active</Badge>
            ) : (
              <Badge tone="warn">
                {manyTenants() && !scope && on.every(({ tenant }) => tenant) ? "Partly paused" : "Paused"}
              </Badge>
            ),
        },
        {
          title: "",
          kind: "end",
          cell: ({ name, on }) => (
            <Ask
              route="pause"
              verb="Pause"
              title={`Pause the ${kind} ${name}`}
              whyNot={
                on.some((pause) => !pause.automatic && ["", scope].includes(pause.tenant)) && "It is already paused."
              }
              act={(field) => api().pause({ kind, name, tenant: scope || undefined, reason: field("reason") })}
            >
              <p>Its sends for {scope || "every tenant"} wait until you resume it.</p>
              <Reason />
            </Ask>
          ),
        },
      ]}
    />
  );
}
