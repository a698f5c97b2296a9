import type { VNode } from "preact";
import type { Job } from "@oncepost/console/api/jobs";
import { api } from "../lib/api.js";
import { number, words } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import type { Query } from "../lib/route.js";
import { follow, Progress } from "../repairs/job-dialog.js";
import { NewJobs } from "../repairs/new-jobs.js";
import { Card, Empty, Page, Time } from "../ui/content.js";
import { Button } from "../ui/controls.js";
import { Listing, tenantColumn } from "./filters.js";

export function Jobs({ query }: { query: Query }): VNode {
  const { tenant, kind, after } = query;
  const load = useLoad(() => api().jobs({ tenant, kind, after }), query);
  return (
    <Page
      title="Jobs"
      lead="Replays, repairs and upkeep. A job survives restarts, and can be canceled."
      actions={<NewJobs tenant={tenant} />}
    >
      <Card>
        <Listing
          load={load}
          query={query}
          empty={
            <Empty icon="jobs" title="No jobs yet">
              A replay or a bulk repair shows here, with its preview and its progress.
            </Empty>
          }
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
      </Card>
    </Page>
  );
}

function summary({ tally }: Job): string {
  const totals = new Map<string, number>();
  for (const { outcome, count } of tally) totals.set(outcome, (totals.get(outcome) ?? 0) + count);
  return [...totals].map(([outcome, count]) => `${number(count)} ${outcome}`).join(", ");
}
