import { obtain } from "@oncepost/core/collections";
import { evaluate, type Admission, type Planned, type Refusal } from "@oncepost/core/rules/evaluate";
import { RuleEvent } from "@oncepost/core/rules/event";
import { hindrance } from "@oncepost/core/rules/hindrance";
import type { Subject } from "@oncepost/core/rules/step";
import type { Operation } from "@oncepost/runtime/store/queue";
import type { Dispatcher, Route } from "./context.js";

/** Whether an operation is still right to send. */
export type Recheck =
  | { kind: "send"; subject: Subject; planned: Planned }
  | Pick<Refusal, "kind" | "reason">
  /** The rule calls for it, but it is suppressed, expired or a loop. */
  | { kind: "hindered"; reason: string }
  | { kind: "readdressed"; address: string }
  | { kind: "later"; dueAt: number; timedBy: string | undefined }
  /** Trying again cannot help. */
  | { kind: "fault"; reason: string }
  /** It stood in for recipients who could not be read, and now they can. */
  | { kind: "superseded"; reason: string };

/** Evaluates the rule again for each operation: the order may be canceled by now, or its address corrected. */
export async function recheck(
  { config, reader, payloadReaders }: Dispatcher,
  route: Route,
  operations: readonly Operation[],
): Promise<Recheck[]> {
  const { tenant, rule } = route;
  const onRead = (): unknown => payloadReaders.add(route.step);
  // The recipients of one event share its verdict, which plans for them all.
  const asking = new Map(operations.map((operation) => [questionKey(operation), operation]));
  const questions = [...asking.values()].map(({ event, recordId }) => ({
    tenant,
    rule,
    event: new RuleEvent(event, config.sources[event.source], onRead),
    // Postgres alters an id that it cannot hold, so such a one is read from the event again.
    recordId: recordId === null || recordId.includes("\uFFFD") ? undefined : recordId,
  }));
  const verdicts = await evaluate(config, questions, reader, "patient");
  const verdictOf = new Map([...asking.keys()].map((key, index) => [key, verdicts[index]!]));
  const indexes = new Map<Admission, Map<string, Planned>>();
  const plannedFor = (verdict: Admission, recipient: string): Planned | undefined =>
    obtain(
      indexes,
      verdict,
      () => new Map(verdict.planned.filter(({ step }) => step === route.step).map((one) => [one.target.id, one])),
    ).get(recipient);
  const now = Date.now();
  return operations.map((operation): Recheck => {
    const verdict = verdictOf.get(questionKey(operation))!;
    if (verdict.kind !== "admit") return verdict;
    if (verdict.key !== operation.key) return { kind: "skip", reason: "the event now gives another key" };
    if (operation.imported) return { kind: "hindered", reason: "its key was imported as already sent" };
    if (rule.shadow) return { kind: "hindered", reason: "the rule is in shadow mode" };
    const planned = plannedFor(verdict, operation.recipient);
    const fault = (planned ?? plannedFor(verdict, ""))?.fault;
    if (fault !== undefined) return { kind: "fault", reason: fault };
    if (!planned) {
      const standsIn = operation.recipient === "" && operation.address === null;
      return standsIn
        ? { kind: "superseded", reason: "each recipient now has an operation" }
        : { kind: "skip", reason: "no longer a recipient" };
    }
    // Suppressions were read for the stored address, so a new one goes round again.
    const { address } = planned.target;
    if (address !== undefined && address !== operation.address) return { kind: "readdressed", address };
    // Only a changed record moves the time. A function that reads the clock would put it off for ever.
    const { dueAt, timedBy } = planned;
    if (dueAt !== undefined && dueAt > now && timedBy !== operation.timedBy) return { kind: "later", dueAt, timedBy };
    const reason = hindrance(verdict.subject, planned, operation.suppressions, now);
    return reason ? { kind: "hindered", reason } : { kind: "send", subject: verdict.subject, planned };
  });
}

function questionKey({ event, recordId }: Operation): string {
  return event.id + (recordId ?? "");
}
