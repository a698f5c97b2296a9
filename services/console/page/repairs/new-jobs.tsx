import type { ComponentChildren, VNode } from "preact";
import type { Job } from "@oncepost/console/api/jobs";
import { api, known, ruleNames } from "../lib/api.js";
import { TenantField, withTimes } from "../pages/filters.js";
import { Field, Select } from "../ui/controls.js";
import { Reason, type Fields } from "../ui/dialog.js";
import { follow } from "./job-dialog.js";
import { Ask } from "./single.js";

const since = (field: Fields): string | undefined =>
  withTimes({ since: field("days") && `${field("days")}d` }).since || undefined;

function Days({ usual, hint }: { usual?: string; hint?: string }): VNode {
  return (
    <Field label="Days back" hint={hint}>
      <input name="days" type="number" min={1} max={9999} defaultValue={usual} required={Boolean(usual)} />
    </Field>
  );
}

/** The jobs that start from no list. */
export function NewJobs({ tenant }: { tenant?: string }): ComponentChildren {
  const tryRule = (field: Fields): Promise<Job> =>
    api().replay({ tenant, since: since(field), rule: field("rule"), beforeStart: field("beforeStart") !== "" });
  const backfill = (field: Fields): Promise<Job> =>
    api().backfill({ tenant: field("tenant") || undefined, source: field("source"), since: since(field) });
  const rebuild = (field: Fields): Promise<Job> => api().rebuildProjections({ reason: field("reason") || undefined });
  const erase = (field: Fields): Promise<Job> =>
    api().erase({ tenant, address: field("address"), reason: field("reason") });
  return (
    <>
      <Ask
        route="replay"
        verb="Try a rule"
        title="Try a rule on past events"
        confirm="Preview"
        act={(field) => tryRule(field).then(follow)}
      >
        <p>See what a rule would make of the events that are stored. Nothing is sent unless you then confirm.</p>
        <div class="fields">
          <Field label="Rule">
            <Select name="rule" options={ruleNames()} />
          </Field>
          <Days usual="7" />
        </div>
        <label>
          <input type="checkbox" name="beforeStart" /> Also reach events from before the rule's start
        </label>
      </Ask>
      <Ask
        route="backfill"
        verb="Backfill"
        title="Backfill missed events"
        confirm="Preview"
        act={(field) => backfill(field).then(follow)}
      >
        <p>Ask a provider for its events, and find those that never came. Nothing is sent unless you then confirm.</p>
        <TenantField tenant={tenant} orAll />
        <div class="fields">
          <Field label="Source">
            <Select name="source" options={known().sources} />
          </Field>
          <Days hint="By default 3, and not before its rules start." />
        </div>
      </Ask>
      <Ask
        route="rebuildProjections"
        verb="Rebuild"
        title="Rebuild the projections"
        act={(field) => rebuild(field).then(follow)}
      >
        <p>Folds all stored feedback afresh, for every tenant, while traffic flows. It sends no mail.</p>
        <Reason optional />
      </Ask>
      <Ask
        route="erase"
        verb="Erase a person"
        title="Erase a person"
        confirm="Erase"
        act={(field) => erase(field).then(follow)}
      >
        <p>
          Removes their address, payloads and mail from {tenant ?? known().caller.tenant ?? "every tenant"}, and cancels
          what is unsent. Deduplication and suppression keep working. <strong>It cannot be undone.</strong>
        </p>
        <Field label="Address">
          <input name="address" inputMode="email" required autocomplete="off" />
        </Field>
        <Reason />
      </Ask>
    </>
  );
}
