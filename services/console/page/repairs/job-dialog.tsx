import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { DOUBTFUL, type Job } from "@oncepost/console/api/jobs";
import { api, forbidden } from "../lib/api.js";
import { capital, count, number, words } from "../lib/format.js";
import { useAction, useLoad } from "../lib/load.js";
import { timelineOf } from "../lib/route.js";
import { JOB_TONES } from "../lib/tones.js";
import { Badge, Facts, Loaded, Notice, type Tone } from "../ui/content.js";
import { Button } from "../ui/controls.js";
import { closeDialog, Dialog, Form, openDialog, Reason } from "../ui/dialog.js";
import { Table } from "../ui/table.js";

const isOver = ({ state }: Job): boolean => state !== "queued" && state !== "running";

export function follow(job: Job): void {
  openDialog(<JobDialog title={words(job.kind)} start={async () => job} />);
}

/** Follows a job from its preview, through the confirmation, to its end. */
export function JobDialog({ title, start }: { title: string; start: () => Promise<Job> }): VNode {
  const started = useLoad(start, null, { every: false });
  const [confirmed, setConfirmed] = useState<Job>();
  const first = confirmed ?? started.data;
  const load = useLoad(async () => first && api().job({ id: first.id }), first?.id, {
    every: (job) => (job && isOver(job) ? false : 300),
  });
  return (
    <Dialog title={first?.preview ? `${title}: preview` : title} wide>
      <Loaded load={{ ...started, data: load.data ?? first }}>
        {(job) => (
          <>
            <Facts of={scopeOf(job)} />
            <Progress job={job} />
            {load.error && <Notice tone="bad">{load.error} Still trying.</Notice>}
            {job.error && <Notice tone="bad">{job.error}</Notice>}
            {job.tally.length > 0 && <Tally job={job} />}
            {job.preview && job.state === "done" ? (
              <Confirmation job={job} onConfirmed={setConfirmed} />
            ) : (
              <Stop job={job} />
            )}
          </>
        )}
      </Loaded>
    </Dialog>
  );
}

/** A job's or an audit entry's parameters, for people. */
export function spell(params: Record<string, unknown>): Record<string, string> {
  const text = (value: unknown): string => {
    if (Array.isArray(value) && value.length > 2) return `${number(value.length)} of them`;
    if (value === true) return "yes";
    return typeof value === "object" && !Array.isArray(value) ? JSON.stringify(value) : String(value);
  };
  const given = Object.entries(params).filter(([, value]) => value !== null && value !== false);
  return Object.fromEntries(given.map(([name, value]) => [name === "q" ? "Matching" : words(name), text(value)]));
}

const scopeOf = ({ params, tenant, reason }: Job): Record<string, string> => spell({ tenant, ...params, reason });

export function Progress({ job }: { job: Job }): VNode {
  const { state, done, total, preview } = job;
  const ready = preview && state === "done";
  return (
    <div class={`progress ${ready ? "busy" : JOB_TONES[state]}`}>
      <div class="row" role="status">
        <Badge tone={ready ? "busy" : JOB_TONES[state]}>{ready ? "Previewed" : capital(state)}</Badge>
        <small>
          {total === null || state === "done" ? `${number(done)} looked at` : `${number(done)} of ${number(total)}`}
        </small>
      </div>
      {!isOver(job) && <progress aria-label="Progress" value={done} max={Math.max(total ?? done * 2, 1)} />}
    </div>
  );
}

function toneOf(outcome: string): Tone {
  if (outcome === DOUBTFUL) return "warn";
  if (/fail|dead/.test(outcome)) return "bad";
  return /already|duplicate|skipped|suppressed|left alone|kept/.test(outcome) ? "quiet" : "good";
}

/** What changes something comes first. */
const ORDER: Tone[] = ["good", "warn", "bad", "quiet"];

function Tally({ job }: { job: Job }): VNode {
  const rank = (outcome: string): number => ORDER.indexOf(toneOf(outcome));
  return (
    <Table
      rows={job.tally.toSorted((a, b) => rank(a.outcome) - rank(b.outcome) || b.count - a.count)}
      columns={[
        { title: "Count", kind: "end", cell: (line) => <strong>{number(line.count)}</strong> },
        { title: "Outcome", cell: ({ outcome }) => <Badge tone={toneOf(outcome)}>{capital(outcome)}</Badge> },
        job.tally.some(({ reason }) => reason) && { title: "Why", kind: "text", cell: ({ reason }) => reason },
        {
          title: "For example",
          kind: "text",
          cell: ({ examples, outcome }) =>
            examples.slice(0, toneOf(outcome) === "quiet" ? 1 : 3).map(({ id, label }) => (
              <a key={id} class="example" href={timelineOf(id)} target="_blank" title={label}>
                {label}
              </a>
            )),
        },
      ]}
    />
  );
}

function Confirmation({ job, onConfirmed }: { job: Job; onConfirmed: (job: Job) => void }): VNode {
  const doubtful = job.tally.reduce((sum, line) => sum + (line.outcome === DOUBTFUL ? line.count : 0), 0);
  const whyNot =
    forbidden("confirmJob") ||
    (job.confirmedAs !== null && "This preview was already carried out.") ||
    (job.tally.length === 0 && "Nothing matches, so there is nothing to do.");
  return (
    <Form
      confirm="Confirm"
      whyNot={whyNot}
      act={(field) =>
        api()
          .confirmJob({ id: job.id, reason: field("reason") || undefined, includeDoubtful: field("doubtful") !== "" })
          .then(onConfirmed)
      }
    >
      <p class="muted">{whyNot || "Nothing has changed yet. Each one is checked again when you confirm."}</p>
      {doubtful > 0 && (
        <label class="notice warn">
          <input type="checkbox" name="doubtful" />
          Also do the {number(doubtful)} marked “{DOUBTFUL}”. That may mean {count(doubtful, "more email")} about
          something that was already mailed.
        </label>
      )}
      {!whyNot && <Reason optional={!String(job.params.change).startsWith("settle")} />}
    </Form>
  );
}

function Stop({ job }: { job: Job }): VNode {
  const action = useAction();
  return (
    <>
      {action.error && <Notice tone="bad">{action.error}</Notice>}
      <footer class="row">
        {!isOver(job) && (
          <>
            <small>It goes on if you close this, and stays under Jobs.</small>
            <Button whyNot={forbidden("cancelJob")} onClick={() => action.run(() => api().cancelJob({ id: job.id }))}>
              Cancel the job
            </Button>
          </>
        )}
        <Button onClick={closeDialog}>Close</Button>
      </footer>
    </>
  );
}
