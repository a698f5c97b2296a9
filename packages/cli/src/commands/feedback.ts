import type { Command } from "commander";
import { changing, moment, operatorCommand, REASON, wholeNumber, withSession } from "../operator/command.js";
import { table, when } from "../operator/output.js";
import { collect, more } from "../operator/pages.js";

export function addFeedbackCommands(program: Command): void {
  const backfill = operatorCommand(
    program,
    "backfill <source>",
    "recover events that a provider lists and that never came",
    ["backfill stripe", "backfill github --since 2d --yes"],
  );
  changing(backfill)
    .helpGroup("Repair:")
    .option("--since <time>", "from this time (default: 3d, and not before the source's rules start)", moment)
    .option("--until <time>", "up to this time", moment)
    .action(
      withSession<{ since?: string; until?: string }, [string]>(
        async (session, { tenant, since, until, reason }, source) =>
          session.previewThenConfirm(await session.api.backfill({ tenant, source, since, until, reason })),
      ),
    );

  operatorCommand(program, "unmatched", "list feedback about mail that Oncepost did not send", ["unmatched"])
    .helpGroup("Inspect:")
    .option("-n, --limit <count>", "the most to list", wholeNumber, 50)
    .action(
      withSession<{ limit: number }>(async (session, { tenant, limit }) => {
        const page = await collect(limit, (paging) => session.api.unmatchedFeedback({ tenant, ...paging }));
        session.show(
          page,
          ({ items }) =>
            table(items, {
              RECEIVED: (one) => when(one.receivedAt),
              TENANT: (one) => one.tenant,
              SOURCE: (one) => one.source,
              KIND: (one) => one.kind + (one.bounce ? ` (${one.bounce})` : ""),
              MESSAGE: (one) => one.messageId,
              EVENT: (one) => one.eventId,
            }) + more(page),
        );
      }),
    );

  const projections = program
    .command("projections")
    .helpGroup("Repair:")
    .description("fold feedback afresh, or publish it to analysts again");

  operatorCommand(projections, "rebuild", "fold all stored feedback afresh while traffic flows; it sends no mail", [
    "projections rebuild",
  ])
    .option(...REASON)
    .action(
      withSession(async (session, { tenant, reason }) =>
        session.follow(await session.api.rebuildProjections({ tenant, reason })),
      ),
    );

  operatorCommand(projections, "republish", "publish the state of every message to the analysts' topic again", [
    "projections republish",
    "projections republish --decisions --tenant shop",
  ])
    .option("--decisions", "every stored decision too")
    .option(...REASON)
    .action(
      withSession<{ decisions?: boolean }>(async (session, { tenant, decisions, reason }) =>
        session.follow(await session.api.republish({ tenant, decisions, reason })),
      ),
    );
}
