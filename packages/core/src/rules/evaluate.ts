import { groupBy } from "../collections.js";
import type { Config } from "../config/config.js";
import { describeError } from "../config/error.js";
import { milliseconds } from "../duration.js";
import { digest, spellKey } from "../identity.js";
import { stringifyJson } from "../json.js";
import type { Tenant } from "../tenant.js";
import type { Loaded, Patience, RecordReader } from "./reader.js";
import type { Event, Rule } from "./rule.js";
import type { Moment, Step, Subject, Target } from "./step.js";

/** Keys and record ids are indexed, and Postgres limits an index entry's size. */
const MAX_KEY_BYTES = 1024;

/** What would this rule do about this event? */
export interface Question {
  tenant: Tenant;
  rule: Rule;
  event: Event;
  /** The record that the event is known to name, which spares reading its payload. */
  recordId?: string | undefined;
}

/** One operation that the fact calls for. Times are Unix milliseconds. */
export interface Planned {
  step: Step;
  target: Target;
  /** Undefined for at once. */
  dueAt: number | undefined;
  expiresAt: number | undefined;
  /** Where a function gave `dueAt`: a digest of the record that it was given. */
  timedBy: string | undefined;
  /** Why it cannot be sent as things stand, such as an address that is not one. The other steps go ahead. */
  fault: string | undefined;
}

export interface Admission {
  kind: "admit";
  recordId: string | undefined;
  key: string;
  subject: Subject;
  planned: Planned[];
}

export interface Refusal {
  /** `unavailable`: the record's owner did not answer. `error`: the rule, the event or the record is at fault. */
  kind: "skip" | "wait" | "unavailable" | "error";
  recordId: string | undefined;
  reason: string;
}

export type Verdict = Admission | Refusal;

/** How many operations may be planned. */
export interface Room {
  /** Once there are this many, the later events are left `unavailable`. */
  batch: number;
  /** A rule that would take one event past this is at fault. */
  event: number;
}

export const NO_ROOM = "it waits its turn, as the events before it call for many operations";

/**
 * Loads the records in batches and asks each rule, giving a verdict for each question in order. It writes nothing and
 * never throws, so the processor, the check at dispatch, previews and the testing kit all use it.
 */
export async function evaluate(
  config: Config,
  questions: readonly Question[],
  reader: Pick<RecordReader, "read">,
  patience: Patience,
  room: Room = { batch: Infinity, event: Infinity },
): Promise<Verdict[]> {
  const cases = questions.map((question): Case => {
    const named = question.rule.record && (question.recordId ?? nameRecord(question));
    return { question, named, loaded: undefined };
  });
  const wanted = cases.filter(({ named }) => typeof named === "string");
  const reads = [...groupBy(wanted, ({ question }) => question.rule.record!.loader)].flatMap(([loader, ofLoader]) =>
    [...groupBy(ofLoader, ({ question }) => question.tenant.name).values()].map(async (group) => {
      const ids = [...new Set(group.map(({ named }) => named as string))];
      const loaded = await reader.read(group[0]!.question.tenant, loader, ids, patience);
      for (const one of group) one.loaded = loaded(one.named as string);
    }),
  );
  await Promise.all(reads);

  const planned = { batch: 0, event: 0 };
  let last: Event | undefined;
  return cases.map(({ question, named, loaded }): Verdict => {
    if (typeof named === "object") return named;
    if (question.event !== last) {
      if (planned.batch >= room.batch) return { kind: "unavailable", recordId: named, reason: NO_ROOM };
      last = question.event;
      planned.event = 0;
    }
    const verdict = loaded ? judge(config, question, named!, loaded) : ask(config, question, undefined, undefined);
    const count = verdict.kind === "admit" ? verdict.planned.length : 0;
    if (planned.event + count > room.event)
      return { kind: "error", recordId: named, reason: `one event may call for at most ${room.event} operations` };
    planned.event += count;
    planned.batch += count;
    return verdict;
  });
}

interface Case {
  question: Question;
  /** The record's id, or why there is none. Undefined for a rule with no record. */
  named: string | Refusal | undefined;
  loaded: Loaded | undefined;
}

export function nameRecord({ rule, event }: Question): string | Refusal {
  try {
    const id = rule.record!.id(event);
    if (id === undefined || id === null || id === "") return unnamed();
    return bounded("the record's id", String(checkPart("the record's id", id)));
  } catch (error) {
    // `event.data.object.metadata.order_id` with no metadata names no record, just as an absent order_id does.
    return /^Cannot read properties of (null|undefined)/.test(describeError(error))
      ? unnamed()
      : failure(undefined, error);
  }
}

function judge(config: Config, question: Question, recordId: string, loaded: Loaded): Verdict {
  if (loaded.kind === "found") return ask(config, question, recordId, loaded.record);
  if (loaded.kind === "missing") return { kind: "wait", recordId, reason: "the record does not exist" };
  return { ...loaded, recordId };
}

function ask(
  config: Config,
  { tenant, rule, event }: Question,
  recordId: string | undefined,
  record: unknown,
): Verdict {
  try {
    const answer = rule.when ? rule.when(record, event) : true;
    if (answer === false) return { kind: "skip", recordId, reason: "the rule's condition is false" };
    if (answer !== true) {
      if (answer?.kind === "wait" || answer?.kind === "skip")
        return { kind: answer.kind, recordId, reason: String(answer.reason) };
      throw new Error("`when` must give true, false, wait(…) or skip(…), and cannot be async");
    }
    const parts = rule.key(record, event);
    if (!Array.isArray(parts) || parts.length === 0) throw new Error("`key` must give a list, such as [order.id]");
    const key = bounded("the key", spellKey(parts.map((part) => checkPart("each part of the key", part))));
    const subject = { config, tenant, rule, event, record };
    const planned = withoutOrphans(rule.steps.map((step) => plan(subject, step)));
    if (planned.length === 0) return { kind: "skip", recordId, reason: "there is no recipient" };
    return { kind: "admit", recordId, key, subject, planned };
  } catch (error) {
    return failure(recordId, error);
  }
}

function plan(subject: Subject, step: Step): Planned[] {
  const dueAt = timeOf(step.at, subject);
  const expiresAt = timeOf(step.expires, subject);
  const timedBy = typeof step.at === "function" ? digest(stringifyJson(subject.record ?? null)) : undefined;
  try {
    return step.targets(subject).map((target) => ({ step, target, dueAt, expiresAt, timedBy, fault: target.fault }));
  } catch (error) {
    return [{ step, target: { id: "" }, dueAt, expiresAt, timedBy, fault: describeError(error) }];
  }
}

/** A step whose earlier step has no recipient would wait for ever. */
function withoutOrphans(bySteps: Planned[][]): Planned[] {
  if (bySteps.length === 1) return bySteps[0]!;
  const kept = new Map<string, Planned[]>();
  for (const planned of bySteps) {
    if (planned.length === 0) continue;
    const { name, after } = planned[0]!.step;
    const parents = after === undefined ? undefined : (kept.get(after)?.length ?? 0);
    if (parents && parents > 1) throw new Error(`no step can follow "${after}", which has several recipients`);
    if (parents !== 0) kept.set(name, planned);
  }
  return [...kept.values()].flat();
}

function timeOf(moment: Moment<unknown, unknown> | undefined, { record, event }: Subject): number | undefined {
  if (moment === undefined) return undefined;
  const time =
    typeof moment === "string" ? event.time.getTime() + milliseconds(moment) : moment(record, event)?.getTime?.();
  if (!(time >= 0 && time < Date.UTC(10_000, 0))) throw new Error("`at` and `expires` must give a valid Date");
  return time;
}

/** An undefined part would make every fact the same one, and all mail but the first would be lost. */
function checkPart(what: string, part: unknown): string | number | bigint {
  if ((typeof part === "string" && part !== "") || typeof part === "bigint") return part;
  if (typeof part === "number" && Number.isFinite(part)) return part;
  const got = part === "" ? "empty" : Object(part) === part ? "an object" : String(part);
  throw new Error(`${what} must be a string or a number, but is ${got}`);
}

function bounded(what: string, text: string): string {
  if (Buffer.byteLength(text) > MAX_KEY_BYTES) throw new Error(`${what} is longer than ${MAX_KEY_BYTES} bytes`);
  return text;
}

function unnamed(): Refusal {
  return { kind: "skip", recordId: undefined, reason: "the event names no record" };
}

function failure(recordId: string | undefined, error: unknown): Refusal {
  return { kind: "error", recordId, reason: describeError(error) };
}
