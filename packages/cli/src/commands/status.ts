import type { Input, Output } from "@oncepost/console/api/routes";
import type { WorkList } from "@oncepost/console/api/work";
import { Argument, Option, type Command } from "commander";
import { inputOf, operatorCommand, wholeNumber, withSession } from "../operator/command.js";
import { age, heading, span, table, when } from "../operator/output.js";
import { collect, more } from "../operator/pages.js";

const LISTS: WorkList[] = ["parked", "dead-letters", "retrying", "failed", "unknown"];

export function addStatusCommands(program: Command): void {
  const window = (): Option =>
    new Option("--window <span>", "how far back").choices(["1h", "24h", "7d"]).default("24h");

  operatorCommand(program, "status", "show flow, latency, the backlog at each stage, and what is paused", [
    "status",
    "status --window 1h",
  ])
    .helpGroup("Inspect:")
    .addOption(window())
    .action(
      withSession<Input<"overview">>(async (session, { tenant, window }) => {
        const { api } = session;
        const [{ totals }, backlog, pauses, rejections] = await Promise.all([
          api.overview({ tenant, window }),
          api.backlog({ tenant }),
          api.pauses({ tenant }),
          api.rejections({ tenant, window }),
        ]);
        const rejected = rejections.items.reduce((sum, { count }) => sum + count, 0);
        session.show({ totals, rejected, ...backlog, pauses: pauses.items }, () =>
          [
            `${heading(`Last ${window}`)}\n${flowText(totals, rejected)}`,
            backlogText(backlog),
            pausesTable(pauses),
          ].join("\n\n"),
        );
      }),
    );

  operatorCommand(program, "work", "list what needs attention, grouped by cause", [
    "work dead-letters",
    "work failed --rule receipt",
  ])
    .helpGroup("Inspect:")
    .addArgument(new Argument("<list>", "which list").choices(LISTS))
    .option("--rule <name>", "only this rule's items")
    .option("--cause <cause>", "only this group's items")
    .option("-n, --limit <count>", "the most items to list", wholeNumber, 20)
    .action(
      withSession<Omit<Input<"work">, "list"> & { limit: number }, [WorkList]>(async (session, options, list) => {
        const read = (paging: object): Promise<Output<"work">> =>
          session.api.work({ ...inputOf(options), list, ...paging });
        const first = await read({ limit: Math.min(options.limit, 1000) });
        session.show({ ...first, ...(await collect(options.limit, read, first)) }, workText);
      }),
    );

  operatorCommand(program, "rejections", "list refused deliveries by cause, with what a signature's debugging needs", [
    "rejections --window 1h",
  ])
    .helpGroup("Inspect:")
    .addOption(window())
    .action(
      withSession<Input<"rejections">>(async (session, { tenant, window }) =>
        session.show(await session.api.rejections({ tenant, window }), ({ items }) =>
          table(items, {
            COUNT: (one) => one.count,
            LAST: (one) => when(one.lastAt),
            ENDPOINT: (one) => one.samples[0]?.request ?? `${one.tenant}/${one.source}`,
            CAUSE: (one) => one.cause,
            "SECRETS TRIED": (one) => one.samples[0]?.secretsTried.join(", "),
            DETAIL: (one) => one.samples[0]?.detail,
          }),
        ),
      ),
    );
}

function listed(counts: Record<string, number>): string {
  const some = Object.entries(counts).filter(([, count]) => count > 0);
  return some.map(([name, count]) => `${count} ${name === "deadLetters" ? "dead letters" : name}`).join(", ") || "none";
}

function flowText(
  { events, feedback, operations, latency, ...decisions }: Output<"overview">["totals"],
  rejected: number,
): string {
  return [
    `  Arrivals    ${listed({ events, feedback, rejected })}`,
    `  Decisions   ${listed(decisions)}`,
    `  Operations  ${listed(operations)}`,
    `  Latency     ${latency.p50 === null ? "none yet" : `median ${span(latency.p50)}, p95 ${span(latency.p95)}, p99 ${span(latency.p99)}`}`,
  ].join("\n");
}

function backlogText({ stages, counts }: Output<"backlog">): string {
  const rows = table(stages, {
    STAGE: ({ stage }) => (stage === "events" || stage === "feedback" ? `${stage} in Kafka` : stage),
    WAITING: ({ count }) => count ?? "Kafka does not answer",
    OLDEST: ({ oldestAt }) => age(oldestAt),
  });
  return `${rows}\n\nWork lists: ${listed(counts)}.`;
}

export function pausesTable({ items }: Output<"pauses">): string {
  return table(
    items,
    {
      PAUSED: (one) => `${one.kind} ${one.name}`,
      TENANT: (one) => one.tenant || "all",
      SINCE: (one) => when(one.pausedAt),
      UNTIL: (one) => when(one.until),
      WHY: (one) => one.reason,
    },
    "Nothing is paused.",
  );
}

function workText(page: Output<"work">): string {
  if (page.groups.length === 0) return "None.";
  const groups = table(page.groups, {
    COUNT: (group) => group.count,
    RULE: (group) => group.rule,
    OLDEST: (group) => age(group.oldestAt),
    CAUSE: (group) => group.cause,
  });
  const items = table(page.items, {
    SINCE: (item) => when(item.since),
    ID: (item) => item.id,
    TENANT: (item) => item.tenant,
    WHAT: (item) => item.label,
    TO: (item) => item.address,
    "NEXT TRY": (item) => when(item.nextTryAt),
    WHY: (item) => item.reason,
  });
  return `${groups}\n\n${items}${more(page)}`;
}
