import { decide, fresh, rulesListeningTo, type Outcome, type Undecided } from "@oncepost/core/rules/decide";
import { NO_ROOM } from "@oncepost/core/rules/evaluate";
import type { StoredEvent } from "@oncepost/core/rules/event";
import { touchByJob } from "@oncepost/runtime/store/audit";
import { recordOutcome, type Recorded } from "@oncepost/runtime/store/decisions";
import { readReplayable, type Replayable } from "@oncepost/runtime/store/replays";
import { findEvents, type EventFilter } from "@oncepost/runtime/store/search-events";
import { lookUpAll } from "@oncepost/runtime/store/terms";
import { announce, type Processor } from "../context.js";
import { DOUBTFUL, foresee, SENDS } from "./foresee.js";
import { END, type Finding, type JobKind, type Run } from "./run.js";

const PAGE = 500;
/** Each search reads every open dead letter, or all that the term names, so one must serve many pages. */
const FOUND_AT_ONCE = 20_000;

interface Params extends Omit<EventFilter, "deadLetter" | "asOf"> {
  deadLetters?: boolean;
  cause?: string;
  letterIds?: string[];
  decided?: boolean;
  beforeStart?: boolean;
  includeDoubtful?: boolean;
}

/** Decides stored events again, oldest first. Its preview takes the same steps, and leaves out only the writing. */
export const replay: JobKind<Params, string> = {
  async run(processor, run) {
    const { db, installation } = processor;
    const { tenant, params, preview, asOf } = run.job;
    const { rule, cause, deadLetters, letterIds, decided, ...rest } = params;
    const letters = { rule, cause, ids: letterIds, q: params.q, asOf };
    const filter = {
      ...rest,
      until: run.until(params.until),
      asOf,
      // Otherwise the rule only says whom to ask, since it may be newer than the events.
      rule: decided || params.outcome ? rule : undefined,
      deadLetter: deadLetters ? letters : undefined,
    };
    // A preview remembers what it has counted only in memory, so after a crash it starts again.
    if (preview) Object.assign(run.job, { cursor: null, done: 0, tally: [] });
    const counted = new Set<string>();

    const scope = { installation, tenant };
    const named = await lookUpAll(db, scope, params.q);

    let size = PAGE;
    while (run.cursor !== END) {
      const paging = { after: run.cursor ?? undefined, limit: FOUND_AT_ONCE, oldestFirst: true };
      const { items: left, next } = await findEvents(db, scope, filter, paging, named);
      do {
        const read = await db.transaction((tx) => readReplayable(tx, left.slice(0, size), letters), { byKey: true });
        const page = await decidePage(processor, params, read);
        // Every record of a page is loaded, also of the events that find no room.
        size = page.events.length < read.length ? page.events.length : Math.min(PAGE, 2 * size);
        left.splice(0, page.events.length);
        const cursor = left.length > 0 ? page.events.at(-1)!.cursor : (next ?? END);
        await replayPage(processor, run, page, cursor, preview ? counted : new Set());
      } while (left.length > 0);
    }
  },
};

interface Page {
  events: Replayable[];
  decided: Outcome;
  findings: Finding[];
}

/** Decides as many of the first events as one transaction has room for. */
async function decidePage(processor: Processor, params: Params, events: Replayable[]): Promise<Page> {
  const { line, findings } = choose(processor, params, events);
  const rules = processor.config.rules.map((rule) => (params.beforeStart ? { ...rule, start: undefined } : rule));
  const decided = await decide({ ...processor, config: { ...processor.config, rules } }, line, "patient");
  const beyond = decided.parked.find(({ reason }) => reason === NO_ROOM);
  if (!beyond) return { events, decided, findings };
  const fitting = events.findIndex(({ id }) => id === beyond.event.id);
  return decidePage(processor, params, events.slice(0, fitting));
}

async function replayPage(
  processor: Processor,
  run: Run<Params, string>,
  { events, decided, findings }: Page,
  cursor: string,
  counted: Set<string>,
): Promise<void> {
  const { id: jobId, params, preview } = run.job;
  const effects = new Map(params.includeDoubtful ? [] : events.map(({ id, effects }) => [id, effects]));
  const foreseen = await foresee(processor, decided.rulings, effects, counted);

  const failed = preview ? "would fail" : "failed";
  for (const { event, cause } of decided.dead) findings.push(about(event, { outcome: failed, reason: cause }));
  // Nothing is parked, since it would be decided later with nobody to confirm it. Replaying again is safe.
  for (const { event, reason } of decided.parked) findings.push(about(event, { outcome: failed, reason }));

  const rulings = decided.rulings.filter(({ event, mode, verdict }, index) => {
    const withheld = foreseen[index]!.some(({ outcome }) => outcome === DOUBTFUL);
    for (const finding of foreseen[index]!) {
      const queued = !preview && !withheld && mode !== "shadow" && finding.outcome === SENDS;
      findings.push(about(event, queued ? { outcome: "queued" } : finding, verdict.recordId));
    }
    return !withheld;
  });

  const outcome: Outcome = { rulings, dead: decided.dead, parked: [] };
  const touched = new Set([...rulings, ...decided.dead].map(({ event }) => event.id));
  let recorded: Recorded | undefined;
  await run.advance(
    cursor,
    async (tx) => {
      if (preview) return findings;
      [recorded] = await Promise.all([
        recordOutcome(tx, processor.installation, outcome),
        touchByJob(tx, jobId, "replay", [...touched]),
      ]);
      return findings;
    },
    { byKey: true, covered: events.length },
  );
  if (recorded) announce(processor, outcome, recorded);
}

/** The events to put to the rules, and why the others that a rule listens to are left alone. */
function choose(
  { config }: Processor,
  params: Params,
  events: Replayable[],
): { line: Undecided[]; findings: Finding[] } {
  const line: Undecided[] = [];
  const findings: Finding[] = [];
  for (const event of events) {
    const listening = rulesListeningTo(config, event).map(({ id }) => id);
    const rules = params.deadLetters ? event.deadRules : listening.filter((id) => (params.rule ?? id) === id);
    const leave = (reason: string): unknown => findings.push(about(event, { outcome: "left alone", reason }));
    if (rules.length === 0 || !event.tenant) {
      if (params.ids || params.q) leave(params.rule ? "the rule does not listen to it" : "no rule listens to it");
    } else if (event.payload === null) leave("its payload is gone");
    else if (event.parked) leave("it is parked, and will be decided in its turn");
    // With its tries spent, a rule that throws makes a dead letter at once.
    else line.push({ ...fresh(event, "replay", rules), failures: Infinity });
  }
  return { line, findings };
}

function about({ id, type, resource }: StoredEvent, finding: Finding, recordId?: string): Finding {
  return { ...finding, example: { id, label: `${type} ${recordId ?? resource}` } };
}
