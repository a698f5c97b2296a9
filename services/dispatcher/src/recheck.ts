import { evaluate, type Planned, type Refusal } from "@oncepost/core/rules/evaluate";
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
  | { kind: "later"; dueAt: number };

/** Evaluates the rule again for each operation: the order may be canceled by now, or its address corrected. */
export async function recheck(
  { config, reader }: Dispatcher,
  route: Route,
  operations: readonly Operation[],
): Promise<Recheck[]> {
  const { tenant, rule } = route;
  const questions = operations.map(({ event }) => ({
    tenant,
    rule,
    event: new RuleEvent(event, config.sources[event.source]),
  }));
  const verdicts = await evaluate(config, questions, reader, "patient");
  const now = Date.now();
  return operations.map((operation, index): Recheck => {
    const verdict = verdicts[index]!;
    if (verdict.kind !== "admit") return verdict;
    if (verdict.key !== operation.key) return { kind: "skip", reason: "the event now gives another key" };
    const ofStep = verdict.planned.filter(({ step }) => step === route.step);
    if (ofStep[0]?.fault !== undefined) return { kind: "error", reason: ofStep[0].fault };
    const planned = ofStep.find(({ target }) => target.id === operation.recipient);
    if (!planned) return { kind: "skip", reason: "no longer a recipient" };
    // Suppressions were read for the stored address, so a new one goes round again.
    const { address } = planned.target;
    if (address !== undefined && address !== operation.address) return { kind: "readdressed", address };
    if (planned.dueAt !== undefined && planned.dueAt > now) return { kind: "later", dueAt: planned.dueAt };
    const reason = hindrance(verdict.subject, planned, operation.suppressions, now);
    return reason ? { kind: "hindered", reason } : { kind: "send", subject: verdict.subject, planned };
  });
}
