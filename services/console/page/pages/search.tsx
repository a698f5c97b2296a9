import type { VNode } from "preact";
import { routes } from "@oncepost/console/api/routes";
import { eventFilter, operationFilter, type Event, type Operation } from "@oncepost/console/api/search";
import { api, forbidden } from "../lib/api.js";
import { capital, count } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { go, timelineOf, type Query } from "../lib/route.js";
import { isHeld, STATE_TONES } from "../lib/tones.js";
import { BulkChanges, replay } from "../repairs/bulk.js";
import { Badge, Card, Empty, Page, Time } from "../ui/content.js";
import { Button, Tabs } from "../ui/controls.js";
import { useSelection } from "../ui/table.js";
import { Filters, Listing, tenantColumn, withTimes } from "./filters.js";

export function Search({ query: { view, ...query } }: { query: Query }): VNode {
  const ofEvents = view === "events";
  const { q, rule, since, until } = query;
  return (
    <Page
      title="Search"
      lead={
        ofEvents
          ? "What providers told us, and what each rule made of it."
          : "Each email or call that a rule asked for."
      }
      actions={
        <Tabs
          label="What to list"
          options={[
            ["", "Operations"],
            ["events", "Events"],
          ]}
          value={ofEvents ? "events" : ""}
          onChange={(view) => go("/search", { view, q, rule, since, until })}
        />
      }
    >
      <Filters fields={Object.keys(ofEvents ? eventFilter : operationFilter)} query={query} />
      {ofEvents ? <Events query={query} /> : <Operations query={query} empty={<NoMatch />} />}
    </Page>
  );
}

export function Pending({ query }: { query: Query }): VNode {
  return (
    <Page title="Pending" lead="Operations that wait for their time, for an earlier step, or for a pause to end.">
      <Operations query={{ ...query, state: "pending" }} empty={<Empty title="Nothing is waiting to be sent" />} />
    </Page>
  );
}

function NoMatch(): VNode {
  return (
    <Empty icon="search" title="Nothing matches">
      Addresses, keys and ids must match in full. Try fewer filters, or a longer time.
    </Empty>
  );
}

function Operations({ query, empty }: { query: Query; empty: VNode }): VNode {
  const selection = useSelection(query);
  const input = (): ReturnType<typeof routes.operations.input.parse> => routes.operations.input.parse(withTimes(query));
  const load = useLoad(async () => api().operations(input()), query, { hold: selection.ids.length > 0 });
  const changes = Boolean(load.data?.items.length) && (
    <BulkChanges
      filter={{ ...input(), after: undefined, limit: undefined }}
      selection={selection}
      states={load.data?.items.filter(({ id }) => selection.ids.includes(id)).map(({ state }) => state)}
    />
  );
  return (
    <Card title={selection.title ?? "Operations"} aside={changes}>
      <Listing
        load={load}
        query={query}
        empty={empty}
        id={({ id }) => id}
        selection={selection}
        columns={[
          { title: "Fact", kind: "text", cell: (one) => <Fact of={one} /> },
          tenantColumn(),
          {
            title: "To",
            kind: "text",
            cell: (one) => one.address ?? (one.kind === "http" ? "HTTP call" : "–"),
          },
          { title: "State", kind: "text", cell: (one) => <State of={one} /> },
          { title: "Created", kind: "end", cell: (one) => <Time at={one.createdAt} /> },
        ]}
      />
    </Card>
  );
}

function Fact({ of: { id, key, rule, copy } }: { of: Operation }): VNode {
  return (
    <>
      <a href={timelineOf(id)}>{key}</a> <span class="muted">{copy > 0 ? `${rule}, copy ${copy + 1}` : rule}</span>
    </>
  );
}

function State({ of: { state, paused, reason, nextTryAt } }: { of: Operation }): VNode {
  const held = isHeld({ state, paused });
  return (
    <>
      <Badge tone={held ? "warn" : STATE_TONES[state]}>{held ? "Paused" : capital(state)}</Badge>
      {reason && state !== "accepted" && <small>{reason}</small>}
      {nextTryAt && !paused && (
        <small>
          Next try: <Time at={nextTryAt} due />
        </small>
      )}
    </>
  );
}

function Events({ query }: { query: Query }): VNode {
  const selection = useSelection(query);
  const input = (): ReturnType<typeof routes.events.input.parse> => routes.events.input.parse(withTimes(query));
  const load = useLoad(async () => api().events(input()), query, { hold: selection.ids.length > 0 });
  const filter = (): object => ({
    ...input(),
    after: undefined,
    limit: undefined,
    decided: query.rule ? true : undefined,
  });
  const action = Boolean(load.data?.items.length) && (
    <Button icon="replay" whyNot={forbidden("replay")} onClick={() => replay({ ...filter(), ids: selection.take() })}>
      Replay {selection.title ? "selected" : "all that match"}…
    </Button>
  );
  return (
    <Card title={selection.title ?? "Events"} aside={action}>
      <Listing
        load={load}
        query={query}
        empty={<NoMatch />}
        id={({ id }) => id}
        selection={selection}
        columns={[
          {
            title: "Event",
            kind: "text",
            cell: ({ id, type, resource }) => (
              <>
                <a href={timelineOf(id)}>{type}</a>
                <small>{resource}</small>
              </>
            ),
          },
          tenantColumn(),
          {
            title: "Source",
            cell: ({ source, duplicates }) => (
              <>
                {source}
                {duplicates > 0 && <small>{count(duplicates + 1, "delivery", "deliveries")}</small>}
              </>
            ),
          },
          { title: "Decisions", kind: "text", cell: (one) => <Decisions of={one} /> },
          { title: "Received", kind: "end", cell: (one) => <Time at={one.receivedAt} /> },
        ]}
      />
    </Card>
  );
}

function Decisions({ of: { trouble, decisions, isFeedback } }: { of: Event }): VNode {
  return (
    <>
      {trouble && <Badge tone={trouble === "parked" ? "warn" : "bad"}>{capital(trouble)}</Badge>}
      {isFeedback && decisions.length === 0 && <span class="muted">Feedback</span>}
      {decisions.map(({ rule, outcome, reason }) => (
        <div key={rule}>
          <Badge tone={outcome === "admitted" ? "good" : "quiet"}>{capital(outcome)}</Badge> {rule}
          {outcome === "skipped" && <small>{reason}</small>}
        </div>
      ))}
    </>
  );
}
