import type { VNode } from "preact";
import type { Output } from "@oncepost/console/api/routes";
import type { WorkItem, WorkList } from "@oncepost/console/api/work";
import { api, forbidden } from "../lib/api.js";
import { number } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { refine, timelineOf, type Query } from "../lib/route.js";
import { BulkChanges, replay } from "../repairs/bulk.js";
import { Dismiss, Settle } from "../repairs/single.js";
import { PayloadButton } from "../timeline/content.js";
import { Card, Empty, Loaded, Page, Time, type Tone } from "../ui/content.js";
import { Button } from "../ui/controls.js";
import { useSelection, type Column, type Selection } from "../ui/table.js";
import { Listing, tenantColumn } from "./filters.js";

type Groups = Output<"work">["groups"];

const LISTS: Record<WorkList, { title: string; lead: string; empty: string; tone: Tone }> = {
  "dead-letters": {
    title: "Dead letters",
    lead: "Events that a rule kept failing on, or that could not be read. Fix the cause, then replay them.",
    empty: "No dead letters",
    tone: "bad",
  },
  failed: {
    title: "Failed",
    lead: "Surely not sent, and no longer tried. Fix the cause, then retry them.",
    empty: "Nothing has failed",
    tone: "bad",
  },
  unknown: {
    title: "Unknown",
    lead: "These may have gone out, so they wait for feedback, a look-up or you to settle them.",
    empty: "Every send is accounted for",
    tone: "doubt",
  },
  parked: {
    title: "Parked",
    lead: "Events that wait for their record, or behind an earlier event. They are tried again by themselves.",
    empty: "No event is waiting",
    tone: "warn",
  },
  retrying: {
    title: "Retrying",
    lead: "Not sent yet, for a reason that should pass. They are tried again by themselves.",
    empty: "Nothing needs another try",
    tone: "warn",
  },
};

export function Work({ list, query }: { list: WorkList; query: Query }): VNode {
  const { title, lead, empty, tone } = LISTS[list];
  const { tenant, rule, cause, after } = query;
  const selection = useSelection(query);
  const load = useLoad(() => api().work({ list, tenant, rule, cause, after }), query, {
    hold: selection.ids.length > 0,
  });
  const narrowed = Boolean(rule || cause);
  return (
    <Page
      title={title}
      lead={lead}
      actions={narrowed && <Button onClick={() => refine({ rule: "", cause: "" })}>Show every cause</Button>}
    >
      <Loaded load={load}>
        {({ groups, items }) => (
          <>
            {groups.length > 0 && <Causes groups={groups} query={query} tone={tone} />}
            <Card
              title={
                items.length > 0 ? (selection.title ?? (narrowed ? "With this cause" : "Newest first")) : undefined
              }
              aside={
                <Repairs
                  list={list}
                  filter={{ tenant, rule, cause }}
                  items={items}
                  groups={groups}
                  selection={selection}
                />
              }
            >
              <Listing
                load={{ ...load, error: undefined }}
                query={query}
                id={({ id }) => id}
                selection={list === "parked" ? undefined : selection}
                columns={columnsOf(list, items)}
                empty={<Empty title={narrowed ? "None are left with this cause" : empty} />}
              />
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Causes({ groups, query, tone }: { groups: Groups; query: Query; tone: Tone }): VNode {
  const most = Math.max(...groups.map(({ count }) => count));
  return (
    <Card title="By cause">
      <ul class={`causes ${tone}`}>
        {groups.map(({ cause, rule, count, oldestAt }) => {
          const chosen = cause === query.cause && (rule ?? undefined) === query.rule;
          return (
            <li key={`${rule} ${cause}`}>
              <button
                aria-pressed={chosen}
                onClick={() => refine(chosen ? { cause: "", rule: "" } : { cause, rule: rule ?? "" })}
              >
                <strong>{number(count)}</strong>
                <span>
                  {cause}{" "}
                  <small>
                    {rule && `${rule} · `}oldest <Time at={oldestAt} />
                  </small>
                </span>
                <progress aria-hidden value={count} max={most} />
              </button>
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

interface RepairsProps {
  list: WorkList;
  items: WorkItem[];
  groups: Groups;
  filter: Query;
  selection: Selection;
}

function Repairs({ list, items, groups, filter, selection }: RepairsProps): VNode | null {
  if (list === "parked") return null;
  if (list !== "dead-letters") return <BulkChanges filter={{ ...filter, state: list }} selection={selection} />;
  const chosen = selection.title ? items.filter(({ id }) => selection.ids.includes(id)) : items;
  // The groups speak for the other pages. Only what could be read as an event has a rule.
  const matching = groups.filter(
    ({ rule, cause }) => (filter.rule ?? rule) === rule && (filter.cause ?? cause) === cause,
  );
  const readable = [...chosen, ...(selection.title ? [] : matching)].some(({ rule }) => rule !== null);
  const nothing =
    chosen.length > 0
      ? "These could not be read as events, so there is nothing to replay."
      : "There is nothing to replay.";
  return (
    <Button
      icon="replay"
      look="primary"
      whyNot={forbidden("replay") || (!readable && nothing)}
      onClick={() => replay({ ...filter, deadLetters: true, letterIds: selection.take() })}
    >
      Replay {selection.title ? "selected" : filter.cause ? "this cause" : "all"}…
    </Button>
  );
}

function columnsOf(list: WorkList, items: WorkItem[]): (Column<WorkItem> | false)[] {
  const ofEvents = list === "parked" || list === "dead-letters";
  function subject({ id, eventId, label, rule, address }: WorkItem): VNode {
    const term = ofEvents ? eventId : id;
    return (
      <>
        {term ? <a href={timelineOf(term)}>{label}</a> : label}
        <small>{[rule, address].filter(Boolean).join(" · ")}</small>
      </>
    );
  }
  return [
    { title: ofEvents ? "Event" : "Fact", kind: "text", cell: subject },
    tenantColumn(),
    { title: "Reason", kind: "text", cell: ({ reason }) => reason },
    items.some(({ tries }) => tries !== null) && { title: "Tries", kind: "end", cell: ({ tries }) => tries },
    { title: "Since", kind: "end", cell: ({ since }) => <Time at={since} /> },
    items.some(({ nextTryAt }) => nextTryAt) && {
      title: "Next try",
      kind: "end",
      cell: ({ nextTryAt }) => nextTryAt && <Time at={nextTryAt} due />,
    },
    list === "unknown" && {
      title: "",
      kind: "end",
      cell: (one) => <Settle of={one} what={`${one.rule} for ${one.label}`} />,
    },
    list === "dead-letters" && {
      title: "",
      kind: "end",
      cell: (letter) => (
        <div class="row">
          <PayloadButton id={letter.eventId ?? letter.id} />
          <Dismiss letter={letter} />
        </div>
      ),
    },
  ];
}
