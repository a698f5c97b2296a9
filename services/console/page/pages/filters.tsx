import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { decisionOutcome, state } from "@oncepost/console/api/search";
import { routes } from "@oncepost/console/api/routes";
import { known, manyTenants, ruleNames } from "../lib/api.js";
import { words } from "../lib/format.js";
import type { Load } from "../lib/load.js";
import { refine, type Query } from "../lib/route.js";
import { Empty, Loaded } from "../ui/content.js";
import { Button, Field, Select } from "../ui/controls.js";
import { Table, type Column, type TableProps } from "../ui/table.js";

const LABELS: Record<string, string> = {
  q: "Address, key or id",
  since: "Since (UTC)",
  until: "Until (UTC)",
  type: "Event type",
  secret: "Verifying secret",
  outcome: "Decision",
};

export function choicesFor(field: string): readonly string[] | undefined {
  const choices: Record<string, readonly string[]> = {
    rule: ruleNames(),
    source: known().sources,
    state: state.options,
    outcome: decisionOutcome.options,
    action: Object.entries(routes).flatMap(([name, { method }]) => (method === "POST" ? name : [])),
  };
  return choices[field];
}

const UNITS: Record<string, number> = { m: 60_000, h: 3_600_000, d: 86_400_000 };

/** The URL's filters as the API takes them: `since` and `until` may be written as `7d` or as a day. */
export function withTimes(query: Query): Query {
  function exact(text: string | undefined): string | undefined {
    const [, amount, unit = ""] = /^(\d{1,4})([mhd])$/.exec(text ?? "") ?? [];
    if (amount) return new Date(Date.now() - Number(amount) * (UNITS[unit] ?? 0)).toISOString();
    return text?.replace(/^\d{4}-\d\d-\d\d$/, "$&T00:00:00Z");
  }
  return { ...query, since: exact(query.since), until: exact(query.until) };
}

/** A control for each field. Their values live in the URL. */
export function Filters({ fields, query }: { fields: string[]; query: Query }): VNode {
  return (
    <div class="fields filters">
      {fields.map((field) => (
        <Field key={field} label={LABELS[field] ?? words(field)}>
          <Control field={field} query={query} />
        </Field>
      ))}
    </div>
  );
}

function Control({ field, query }: { field: string; query: Query }): VNode {
  const set = (value: string): void => refine({ [field]: value.trim() });
  const choices = choicesFor(field);
  if (choices) return <Select blank="Any" options={choices} value={query[field]} onChange={set} />;
  if (field !== "since" && field !== "until") return <Draft value={query[field] ?? ""} onChange={set} />;
  const minute = new Date(withTimes(query)[field] ?? NaN).toJSON()?.slice(0, 16) ?? "";
  return <Draft time value={minute} onChange={(value) => set(value && `${value}:00Z`)} />;
}

/** An input that follows the URL, but that a refresh does not overwrite while it is being typed in. */
function Draft({ time, value, onChange }: { time?: boolean; value: string; onChange: (value: string) => void }): VNode {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (input.current && input.current.value !== value) input.current.value = value;
  }, [value]);
  const kind = time ? ({ type: "datetime-local" } as const) : ({ type: "text" } as const);
  return <input ref={input} {...kind} spellcheck={false} onChange={(event) => onChange(event.currentTarget.value)} />;
}

interface ListingProps<Row> extends Omit<TableProps<Row>, "rows"> {
  load: Load<{ items: Row[]; next: string | null }>;
  query: Query;
  empty: VNode;
}

/** One page of a list, with the way to the others. */
export function Listing<Row>({ load, query, empty, ...table }: ListingProps<Row>): VNode {
  return (
    <Loaded load={load}>
      {({ items, next }) => {
        if (!query.after && !next) return items.length > 0 ? <Table rows={items} {...table} /> : empty;
        return (
          <>
            {items.length > 0 ? <Table rows={items} {...table} /> : <Empty icon="search" title="None on this page" />}
            <footer class="row">
              <Button whyNot={!query.after && "These are the newest."} onClick={() => refine({})}>
                Newest
              </Button>
              <Button whyNot={!next && "There is nothing older."} onClick={() => refine({ after: next ?? undefined })}>
                Older
              </Button>
            </footer>
          </>
        );
      }}
    </Loaded>
  );
}

/** `none` is what a row without a tenant means. */
export const tenantColumn = (none = "All"): Column<{ tenant: string | null }> | false =>
  manyTenants() && { title: "Tenant", cell: ({ tenant }) => tenant || <span class="muted">{none}</span> };

/** For an action that needs one tenant, or `orAll` of them. It asks only where there is a choice. */
export function TenantField({ tenant, orAll }: { tenant?: string; orAll?: boolean }): VNode {
  if (tenant || !manyTenants()) return <input type="hidden" name="tenant" value={tenant} />;
  return (
    <Field label="Tenant">
      <Select name="tenant" blank={orAll ? "All tenants" : undefined} options={known().tenants} />
    </Field>
  );
}
