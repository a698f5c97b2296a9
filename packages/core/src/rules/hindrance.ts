import type { Planned } from "./evaluate.js";
import type { Subject } from "./step.js";

/** An active suppression of one address. The category is empty for all mail, and `*` for all optional mail. */
export interface Suppression {
  category: string;
  cause: string;
}

/** Why an operation that its rule still calls for must not go out, if there is a reason. */
export function hindrance(
  subject: Subject,
  planned: Planned,
  suppressions: readonly Suppression[],
  now: number,
): string | undefined {
  if (planned.expiresAt !== undefined && now >= planned.expiresAt) return "expired before it could be sent";
  const { category } = subject.rule;
  const optional = category !== undefined && subject.config.unsubscribe?.categories.includes(category);
  const suppression = suppressions.find(
    (one) => one.category === "" || (optional && [category, "*"].includes(one.category)),
  );
  return suppression ? `suppressed: ${suppression.cause}` : planned.step.guard(subject, planned.target);
}
