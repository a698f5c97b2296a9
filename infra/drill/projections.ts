import { isDeepStrictEqual } from "node:util";
import type { Projection } from "@oncepost/core/projections/fold";
import { Database } from "@oncepost/runtime/store/database";
import { pageEnd, rebuildPage, type Page } from "@oncepost/runtime/store/projections";
import type { Books } from "./books.js";
import { PROJECTIONS, scan, type ProjectionRow } from "./evidence.js";
import type { Findings } from "./findings.js";
import type { Rig } from "./rig.js";
import { FEEDBACK, has, type FeedbackPart } from "./story.js";

/** Holds the projections against the books, and then against what a rebuild makes of the stored feedback. */
export async function judgeProjections(rig: Rig, books: Books, findings: Findings): Promise<void> {
  const seen = new Uint8Array(books.stories.length);
  await scan<ProjectionRow>(rig.pool, PROJECTIONS, ({ orderId, state }) => {
    const order = books.read(orderId)?.order;
    if (order === undefined) return;
    const holds = seen[order]!++ === 0 && isDeepStrictEqual(state, expected(books, order));
    findings.expect("projected", holds, () => `${orderId} is projected as ${JSON.stringify(state)}`);
  });
  books.acknowledged.forEach((acknowledged, order) => {
    if (seen[order] || !FEEDBACK.some((part) => has(acknowledged, part))) return;
    findings.expect("projected", false, () => `${books.id(order)} has feedback but no projection`);
  });

  const changed = await rebuild(rig);
  const examples = changed > 0 ? [`a rebuild changed ${changed} projections`] : [];
  findings.checks.rebuilt = { examined: findings.checks.projected.examined, violations: changed, examples };
}

/** Worked out from the books alone, with none of the product's folds. */
function expected(books: Books, order: number): Projection {
  const when = <View>(part: FeedbackPart, view: (time: number) => View): View | undefined =>
    has(books.acknowledged[order]!, part) ? view(books.timeOf(order, part)) : undefined;
  return {
    transport: {
      ...when("sent", (acceptedAt) => ({ acceptedAt })),
      ...when("delayed", (delayedAt) => ({ delayedAt })),
      ...when("delivered", (deliveredAt) => ({ deliveredAt })),
      ...when("bounced", (bouncedAt) => ({ bouncedAt, bounce: "address" as const })),
    },
    safety: { ...when("complained", (complainedAt) => ({ complainedAt })) },
    engagement: {
      ...when("opened", (time) => ({ opens: 1, firstOpenedAt: time, lastOpenedAt: time })),
      ...when("clicked", (time) => ({ clicks: 1, firstClickedAt: time, lastClickedAt: time })),
    },
  };
}

/** Takes the steps of `oncepost projections rebuild`, and counts the projections that they changed. */
async function rebuild({ env, signal }: Rig): Promise<number> {
  const db = new Database(`${env.DATABASE_URL}?sslmode=disable`);
  let changed = 0;
  try {
    for (let after: string | null = ""; after !== null;) {
      signal.throwIfAborted();
      const page: Page = { after, upTo: await pageEnd(db, after) };
      changed += (await db.transaction((tx) => rebuildPage(tx, page), { byKey: true })).wrong;
      after = page.upTo;
    }
    return changed;
  } finally {
    await db.close();
  }
}
