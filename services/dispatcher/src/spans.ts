import type { Reply } from "@oncepost/core/effects/effect";
import type { Tracing } from "@oncepost/runtime/service/tracing";
import type { Attempt } from "@oncepost/runtime/store/attempts";
import type { Lane } from "@oncepost/runtime/store/queue";

/** Gives a call a span for each of its operations, so that a batch shows in the trace of every event behind it. */
export async function traceCall(
  tracing: Tracing,
  lane: Lane,
  attempt: Attempt,
  call: () => Promise<Reply>,
): Promise<Reply> {
  const { id, provider, operations } = attempt;
  const stages = operations.map(({ trace }) => tracing.start("attempt", trace));
  const reply = await call();
  const { tenant, rule, step } = lane;
  const outcome = reply.outcome.kind;
  const common = { attempt: id, tenant, rule, step, provider, operations: operations.length, outcome };
  operations.forEach(({ id }, index) => stages[index]!.end({ ...common, operation: id }, outcome !== "accepted"));
  return reply;
}
