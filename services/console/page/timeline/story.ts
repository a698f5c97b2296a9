import type { Output } from "@oncepost/console/api/routes";
import type { Event, Operation } from "@oncepost/console/api/search";
import type { Entry } from "@oncepost/console/api/timeline";

type EntryOf<Kind> = Extract<Entry, { kind: Kind }>;

/** A timeline with its look-ups, so that drawing one line does not search all the others. */
export interface Story extends Output<"timeline"> {
  event(id: string | null): Event | undefined;
  operation(id: string): Operation | undefined;
  /** The entries of one kind about an event or an operation, oldest first. */
  about<Kind extends Entry["kind"]>(id: string | undefined, kind: Kind): EntryOf<Kind>[];
  hasManySteps(rule: string): boolean;
  copyBefore(copy: Operation): Operation | undefined;
}

export function subjectOf(entry: Entry): string {
  return "operationId" in entry ? entry.operationId : "subjectId" in entry ? entry.subjectId : entry.eventId;
}

export function storyOf(timeline: Output<"timeline">): Story {
  const copyKey = ({ tenant, rule, key, step, recipient }: Operation, copy: number): string =>
    JSON.stringify([tenant, rule, key, step, recipient, copy]);
  const events = new Map<string | null, Event>(timeline.events.map((one) => [one.id, one]));
  const operations = new Map(timeline.operations.map((one) => [one.id, one]));
  const copies = new Map(timeline.operations.map((one) => [copyKey(one, one.copy), one]));
  const steps = new Map<string, Set<string>>();
  for (const { rule, step } of timeline.operations) steps.set(rule, (steps.get(rule) ?? new Set<string>()).add(step));
  const entries = new Map<string, Entry[]>();
  for (const entry of timeline.entries) {
    const decided = entry.kind === "decision" ? entry.operationIds.filter((id) => operations.has(id)) : [];
    for (const id of [subjectOf(entry), ...decided]) {
      const key = `${entry.kind} ${id}`;
      if (!entries.get(key)?.push(entry)) entries.set(key, [entry]);
    }
  }
  return {
    ...timeline,
    event: (id) => events.get(id),
    operation: (id) => operations.get(id),
    about: <Kind>(id: string | undefined, kind: Kind) => (entries.get(`${kind} ${id}`) ?? []) as EntryOf<Kind>[],
    hasManySteps: (rule) => (steps.get(rule)?.size ?? 0) > 1,
    copyBefore: (copy) => copies.get(copyKey(copy, copy.copy - 1)),
  };
}
