import type { VNode } from "preact";
import type { Job } from "../../src/api/jobs.js";
import { api, forbidden, ruleNames } from "../lib/api.js";
import { number, words } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import type { Query } from "../lib/route.js";
import { replay } from "../repairs/bulk.js";
import { JobDialog, Progress } from "../repairs/job-dialog.js";
import { Card, Empty, Loaded, Page, Time } from "../ui/content.js";
import { Button, Field, Select } from "../ui/controls.js";
import { Dialog, Form, openDialog, type Fields } from "../ui/dialog.js";
import { Table } from "../ui/table.js";
import { Pager, tenantColumn, withTimes } from "./filters.js";

export function Jobs({ query }: { query: Query }): VNode {
  const { tenant, kind, after } = query;
  const load = useLoad(() => api().jobs({ tenant, kind, after }), query);
  const follow = (job: Job): void => openDialog(<JobDialog title={words(job.kind)} start={async () => job} />);
  return (
    <Page
      title="Jobs"
      lead="Replays, repairs and upkeep. A job survives restarts, and can be canceled."
      actions={
        <Button icon="replay" whyNot={forbidden("replay")} onClick={() => openDialog(<TryRule tenant={tenant} />)}>
          Try a rule on past events…
        </Button>
      }
    >
      <Card>
        <Loaded load={load}>
          {({ items, next }) => (
            <>
              {items.length === 0 ? (
                <Empty icon="jobs" title="No jobs yet">
                  A replay or a bulk repair shows here, with its preview and its progress.
                </Empty>
              ) : (
                <Table
                  rows={items}
                  id={({ id }) => id}
                  columns={[
                    {
                      title: "Job",
                      kind: "text",
                      cell: (job) => (
                        <>
                          <strong>{words(job.kind)}</strong> {job.preview && <span class="muted">preview</span>}
                          <small>{job.reason}</small>
                        </>
                      ),
                    },
                    tenantColumn(),
                    { title: "Progress", cell: (job) => <Progress job={job} /> },
                    { title: "Result", kind: "text", cell: (job) => job.error ?? summary(job) },
                    { title: "By", cell: ({ createdBy }) => createdBy ?? <span class="muted">Schedule</span> },
                    { title: "Started", kind: "end", cell: ({ createdAt }) => <Time at={createdAt} /> },
                    { title: "", kind: "end", cell: (job) => <Button onClick={() => follow(job)}>Open</Button> },
                  ]}
                />
              )}
              <Pager query={query} next={next} />
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

function summary({ tally }: Job): string {
  const totals = new Map<string, number>();
  for (const { outcome, count } of tally) totals.set(outcome, (totals.get(outcome) ?? 0) + count);
  return [...totals].map(([outcome, count]) => `${number(count)} ${outcome}`).join(", ");
}

function TryRule({ tenant }: { tenant?: string }): VNode {
  async function preview(field: Fields): Promise<void> {
    const { since } = withTimes({ since: `${field("days")}d` });
    replay({ tenant, since, rule: field("rule"), beforeStart: field("beforeStart") !== "" });
  }
  return (
    <Dialog title="Try a rule on past events">
      <Form confirm="Preview" act={preview}>
        <p>See what a rule would make of the events that are stored. Nothing is sent unless you then confirm.</p>
        <div class="fields">
          <Field label="Rule">
            <Select name="rule" options={ruleNames()} />
          </Field>
          <Field label="Days back">
            <input name="days" type="number" min={1} max={9999} defaultValue="7" required />
          </Field>
        </div>
        <label>
          <input type="checkbox" name="beforeStart" /> Also reach events from before the rule's start
        </label>
      </Form>
    </Dialog>
  );
}
