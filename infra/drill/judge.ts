import type pg from "pg";
import { slot, type Books } from "./books.js";
import { EVENTS, OPERATIONS, scan, UNREADABLE, type EventRow, type OperationRow } from "./evidence.js";
import type { Findings } from "./findings.js";
import type { Unknowns } from "./report.js";
import { has, PARTS, PAYMENT, story } from "./story.js";

/** Holds the stored events and decisions against the books. */
export async function judgeEvents(pool: pg.Pool, books: Books, findings: Findings): Promise<void> {
  const stored = new Uint32Array(books.stories.length);
  const decidedAs = new Float64Array(books.stories.length * PAYMENT.length);

  await scan<EventRow>(pool, EVENTS, (event) => {
    const { order, part } = books.read(event.id) ?? {};
    if (order === undefined || !part) return;
    if (has(stored[order]!, part)) findings.expect("stored", false, () => `${event.id} is stored twice`);
    stored[order]! |= story(part);
    if (PAYMENT.some((one) => one === part)) decidedAs[slot(order, part)] = event.decidedAs ?? 0;
    if (event.isFeedback) return;
    const isPoison = part === "breaksRule";
    const problem = (): string =>
      `${event.id} has ${event.decisions} decisions and ${event.isDead ? "a" : "no"} dead letter`;
    findings.expect("decided", event.decisions === (isPoison ? 0 : 1) && event.isDead === isPoison, problem);
  });
  await scan<{ body: string }>(pool, UNREADABLE, ({ body }) => {
    const found = books.read(body);
    if (found?.part === "notJson" || found?.part === "notAvro") stored[found.order]! |= story(found.part);
  });

  books.acknowledged.forEach((acknowledged, order) => {
    for (const part of PARTS.filter((part) => has(acknowledged, part))) {
      findings.expect("stored", has(stored[order]!, part), () => `${books.id(order, part)} is lost`);
    }
    const decided = PAYMENT.filter((part) => decidedAs[slot(order, part)]! > 0);
    for (const first of decided) {
      for (const second of decided.filter((part) => books.cameBefore(order, first, part))) {
        const inOrder = decidedAs[slot(order, first)]! < decidedAs[slot(order, second)]!;
        findings.expect("ordered", inOrder, () => `${books.id(order, second)} overtook ${books.id(order, first)}`);
      }
    }
  });
}

/** Holds the inbox against the orders and the operations. Counts the mails that are shown as unknown. */
export async function judgeMail(pool: pg.Pool, books: Books, findings: Findings): Promise<Unknowns> {
  const troubled = new Map<number, OperationRow>();
  const accepted = new Uint8Array(books.stories.length);
  await scan<OperationRow>(pool, OPERATIONS, (operation) => {
    const order = books.read(operation.orderId)?.order;
    if (order === undefined) return;
    if (operation.state === "accepted") accepted[order] = 1;
    else troubled.set(order, operation);
  });

  books.copies.forEach((copies, order) => {
    const operation = troubled.get(order);
    const state = accepted[order] ? "accepted" : (operation?.state ?? "absent");
    const facts = (): string =>
      `${books.id(order)} got ${copies} copies, and its operation is ${state}` +
      (operation?.reason ? ` (${operation.reason})` : "");
    // No drill lasts as long as a key's window, so with a key nothing may stay unknown.
    const excused = state === "unknown" && has(books.stories[order]!, "keyless");
    if (copies > 0) findings.expect("once", copies === 1, facts);
    if (books.isDue(order) && has(books.acknowledged[order]!, "paid"))
      findings.expect("arrived", copies > 0 || excused, facts);
    findings.expect("recorded", state === "unknown" || (state === "accepted") === copies > 0, facts);
    if (operation && wasRefused(operation))
      findings.expect("recorded", false, () => `${facts()}, though every request was refused`);
  });

  for (const { order, what } of books.unwanted) {
    findings.expect("wanted", false, () => (order === undefined ? what : `${books.id(order)} ${what}`));
  }
  findings.checks.wanted.examined = books.counts.mails;
  const unknown = [...troubled].filter(([, { state }]) => state === "unknown");
  return { unknown: unknown.length, unknownWithoutCopy: unknown.filter(([order]) => !books.copies[order]).length };
}

/** Any 4xx says that nothing was taken, except a conflict and a request that was cut off. */
const REFUSAL = /^4(?!09|99)\d\d\b/;

/**
 * Whether an unknown leaves no room for doubt. It goes by the answers that were stored, not by those that the provider
 * gave: one that was lost to a kill, a freeze or a dead Postgres is an honest reason not to know.
 */
function wasRefused({ answers }: OperationRow): boolean {
  return !!answers?.length && answers.every((answer) => REFUSAL.test(answer ?? ""));
}
