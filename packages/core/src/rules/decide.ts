import type { Config } from "../config/config.js";
import { backoff, milliseconds } from "../duration.js";
import { OWN_SOURCE } from "../projections/feedback.js";
import type { Tenants } from "../tenant.js";
import { evaluate, nameRecord, type Admission, type Question, type Verdict } from "./evaluate.js";
import { RuleEvent, type StoredEvent } from "./event.js";
import type { Patience, RecordReader } from "./reader.js";
import { listens, type Rule } from "./rule.js";

/** Tries that may fail through the rule's or the event's fault before the event is a dead letter. */
const FAULT_TRIES = 6;
/** One transaction makes all these operations, and one too large to commit would come again for ever. */
const ROOM = { batch: 20_000, event: 100_000 };
export const BEHIND = "an earlier event of the same resource is parked";

/** An event that some rule has yet to decide, and how it has fared so far. */
export interface Undecided {
  event: StoredEvent;
  /** Null means all the rules that listen. */
  rules: string[] | null;
  mode: "live" | "replay";
  /** When it was first parked, in Unix milliseconds. Grace runs from here, also while it waits its turn. */
  waitingSince: number | null;
  tries: number;
  failures: number;
}

/** What one rule made of one event. The store turns an admission into `duplicate` if its operations exist. */
export interface Ruling {
  event: StoredEvent;
  /** Null when no rule listens. */
  rule: string | null;
  mode: "live" | "shadow" | "replay";
  verdict: Admission | { kind: "skip"; recordId: string | undefined; reason: string };
}

export interface Parking extends Undecided {
  reason: string;
  /** The record that it waits for, so that a search for the order finds it. */
  recordId?: string | undefined;
  /** Undefined when it only waits for its turn. */
  retryInMs: number | undefined;
}

export interface Outcome {
  rulings: Ruling[];
  parked: Parking[];
  dead: { event: StoredEvent; rule: string; cause: string; recordId: string | undefined }[];
}

export interface Deciding {
  config: Config;
  tenants: Pick<Tenants, "get" | "find">;
  reader: Pick<RecordReader, "read">;
}

export function fresh(event: StoredEvent, mode: Undecided["mode"] = "live", rules: string[] | null = null): Undecided {
  return { event, rules, mode, waitingSince: null, tries: 0, failures: 0 };
}

export function resourceKey({ tenant, resource }: { tenant: string; resource: string }): string {
  return `${tenant}/${resource}`;
}

export function rulesListeningTo(config: Config, event: Pick<StoredEvent, "source" | "type" | "isFeedback">): Rule[] {
  return config.rules.filter((rule) => (rule.feedback || !event.isFeedback) && listens(rule, event.source, event.type));
}

export function graceMs(rule: Rule): number {
  return milliseconds(rule.grace ?? "15m");
}

/**
 * Decides events in order, and writes nothing. One that cannot be decided yet is parked, and so is every later one of
 * its resource. `held` names the resources that have parked events already.
 */
export async function decide(
  deciding: Deciding,
  line: readonly Undecided[],
  patience: Patience,
  held = new Set<string>(),
): Promise<Outcome> {
  const cases = line.map((undecided) => (held.has(resourceKey(undecided.event)) ? BEHIND : open(deciding, undecided)));
  const questions = cases.flatMap((one) => (typeof one === "string" ? [] : one.questions));
  const verdicts = await evaluate(deciding.config, questions, deciding.reader, patience, ROOM);

  const outcome: Outcome = { rulings: [], parked: [], dead: [] };
  let next = 0;
  line.forEach((undecided, index) => {
    const one = cases[index]!;
    const answers =
      typeof one === "string" ? [] : one.questions.map(({ rule }): Answer => [rule.id, rule, verdicts[next++]!]);
    const resource = resourceKey(undecided.event);
    const parking = held.has(resource)
      ? { ...undecided, reason: BEHIND, retryInMs: undefined }
      : typeof one === "string"
        ? retry(undecided, one)
        : conclude(deciding.config, undecided, [...one.foregone, ...answers], outcome);
    if (!parking) return;
    parking.waitingSince ??= Date.now();
    outcome.parked.push(parking);
    held.add(resource);
  });
  return outcome;
}

type Answer = [id: string, rule: Rule | undefined, verdict: Verdict];

/** The questions that an event raises and the answers that need no record, or else why it cannot be looked at here. */
function open(
  { config, tenants }: Deciding,
  undecided: Undecided,
): { questions: Question[]; foregone: Answer[] } | string {
  const { event: stored, rules: named } = undecided;
  const barred = stored.isFeedback && barToFeedback(config, stored);
  if (barred) {
    const rules = rulesListeningTo(config, stored).filter(({ id }) => named?.includes(id) ?? true);
    const verdict = { kind: "skip", recordId: undefined, reason: barred } as const;
    return { questions: [], foregone: rules.map((rule) => [rule.id, rule, verdict]) };
  }
  // In a rolling deploy, another instance may know more than this one.
  if (stored.source !== OWN_SOURCE && !Object.hasOwn(config.sources, stored.source))
    return `this instance does not know the source "${stored.source}"`;
  const tenant = tenants.get(stored.tenant);
  if (!tenant) {
    tenants.find(stored.tenant).catch(() => undefined);
    return `this instance does not know the tenant "${stored.tenant}"`;
  }
  const event = new RuleEvent(stored, config.sources[stored.source]);
  const questions: Question[] = [];
  const foregone: Answer[] = [];
  for (const rule of rulesListeningTo(config, stored)) {
    if (named && !named.includes(rule.id)) continue;
    const question = { tenant, rule, event };
    if (!rule.start || stored.occurredAt >= rule.start.getTime()) questions.push(question);
    else foregone.push([rule.id, rule, beforeStart(question)]);
  }
  for (const id of named ?? []) {
    if (config.rules.some((rule) => rule.id === id)) continue;
    const kind = config.retired?.includes(id) ? "skip" : "error";
    foregone.push([id, undefined, { kind, recordId: undefined, reason: "the rule is no longer in the config" }]);
  }
  return { questions, foregone };
}

/** Feedback triggers a rule only when it is surely not about the mail of such a rule, so that none can recurse. */
function barToFeedback({ rules }: Config, { about }: StoredEvent): string | undefined {
  if (!about) return "the feedback is not about the recipient of any mail that was sent";
  const reaction = about.reaction || rules.some((rule) => rule.feedback && rule.id === about.rule);
  return reaction ? "the feedback is about the mail of a rule that reacts to feedback" : undefined;
}

/** It names its record, so that a search for the order finds why no mail went out. */
function beforeStart(question: Question): Verdict {
  const named = question.rule.record && nameRecord(question);
  const recordId = typeof named === "string" ? named : undefined;
  return { kind: "skip", recordId, reason: "it happened before the rule's start" };
}

/** Adds the final answers to the outcome, and gives the parking for the rules that need another try. */
function conclude(config: Config, undecided: Undecided, answers: Answer[], outcome: Outcome): Parking | undefined {
  const { event, mode } = undecided;
  const now = Date.now();
  if (answers.length === 0) {
    const verdict = { kind: "skip", recordId: undefined, reason: "no rule listens to this type" } as const;
    outcome.rulings.push({ event, rule: null, mode, verdict });
  }
  let parking: Parking | undefined;
  for (const [id, rule, verdict] of answers) {
    const ruling = { event, rule: id, mode: rule?.shadow ? ("shadow" as const) : mode };
    // A replayed event's record has had its time.
    const graceLeftMs =
      verdict.kind === "wait" && mode === "live" ? (undecided.waitingSince ?? now) + graceMs(rule!) - now : 0;
    if (verdict.kind === "admit") outcome.rulings.push({ ...ruling, verdict });
    else if (verdict.kind === "skip") outcome.rulings.push({ ...ruling, verdict: { ...verdict, kind: "skip" } });
    else if (verdict.kind === "wait" && graceLeftMs <= 0) {
      outcome.rulings.push({
        ...ruling,
        verdict: { ...verdict, kind: "skip", reason: `gave up waiting: ${verdict.reason}` },
      });
    } else if (verdict.kind === "error" && undecided.failures + 1 >= FAULT_TRIES) {
      outcome.dead.push({ event, rule: id, cause: verdict.reason, recordId: verdict.recordId });
    } else {
      parking ??= { ...retry(undecided, verdict.reason), rules: [], recordId: verdict.recordId };
      parking.rules!.push(id);
      if (verdict.kind === "wait") {
        parking.retryInMs = Math.min(backoff(parking.tries, 500, 30_000), graceLeftMs);
      } else if (verdict.kind === "error") {
        parking.failures = undecided.failures + 1;
        parking.retryInMs = backoff(parking.failures, config.retry.firstMs, config.retry.mostMs);
      }
    }
  }
  return parking;
}

function retry(undecided: Undecided, reason: string): Parking {
  return { ...undecided, reason, tries: undecided.tries + 1, retryInMs: backoff(undecided.tries + 1, 250, 5000) };
}
