import type { Input } from "@oncepost/console/api/routes";
import { ConfigError } from "@oncepost/core/config/error";
import type { Command } from "commander";
import {
  filtering,
  filteringEvents,
  inputOf,
  moment,
  operatorCommand,
  REASON,
  wholeNumber,
  withSession,
} from "../operator/command.js";
import { heading, plain, table, when } from "../operator/output.js";
import { collect, more } from "../operator/pages.js";
import { eventsTable, messageText, operationsTable, timelineText } from "../operator/views.js";

const TERM = "an address, order or other resource, business key, event id or message id";

export function addInspectCommands(program: Command): void {
  program.commandsGroup("Inspect:");

  operatorCommand(program, "why", "show all that happened about an address, order, event or message", [
    "why ann@example.com",
    "why ord_1042",
  ])
    .alias("timeline")
    .argument("<term>", TERM)
    .action(
      withSession<object, [string]>(async (session, { tenant }, q) => {
        const timeline = await session.api.timeline({ tenant, q });
        if (timeline.entries.length + timeline.suppressions.length === 0)
          throw new ConfigError(
            'Nothing is stored about that. "oncepost status" shows what is still in Kafka, or was rejected.',
          );
        session.show(timeline, timelineText);
      }),
    );

  const search = operatorCommand(program, "search", "list the operations and events that match, newest first", [
    "search ann@example.com",
    "search --rule receipt --state failed --since 1d",
    "search --secret STRIPE_OLD_SECRET --since 1h",
  ]);
  filteringEvents(filtering(search))
    .argument("[term]", TERM)
    .option("--state <state>", "only operations in this state")
    .option("--template-version <version>", "only mail rendered from this version")
    .option("-n, --limit <count>", "the most of each to list", wholeNumber, 20)
    .action(
      withSession<Input<"search"> & { limit: number }, [string?]>(async (session, options, q) => {
        const { api } = session;
        const { state, templateVersion, source, type, secret, outcome, limit, ...common } = { ...inputOf(options), q };
        const [ofOperations, ofEvents] = [
          { state, templateVersion },
          { source, type, secret, outcome },
        ];
        const first = await api.search({ ...common, ...ofOperations, ...ofEvents, limit: Math.min(limit, 1000) });
        const found = {
          operations: await collect(
            limit,
            (paging) => api.operations({ ...common, ...ofOperations, ...paging }),
            first.operations,
          ),
          events: await collect(limit, (paging) => api.events({ ...common, ...ofEvents, ...paging }), first.events),
        };
        session.show(found, ({ operations, events }) =>
          [
            heading("Operations"),
            operationsTable(operations.items) + more(operations),
            "",
            heading("Events"),
            eventsTable(events.items) + more(events),
          ].join("\n"),
        );
      }),
    );

  const show = program.command("show").description("look at content, which is audited");
  operatorCommand(show, "mail <operation>", "print an operation's mail or call as it was sent", [
    'show mail ID -r "ticket 812"',
  ])
    .requiredOption(...REASON)
    .option("--html", "print the HTML part, as text")
    .action(
      withSession<{ reason: string; html?: boolean }, [string]>(async (session, { tenant, reason, html = false }, id) =>
        session.show(await session.api.showMessage({ tenant, id, reason }), (message) => messageText(message, html)),
      ),
    );
  operatorCommand(show, "payload <id>", "print an event's payload, or a dead letter's bytes", [
    'show payload ID -r "ticket 812"',
  ])
    .requiredOption(...REASON)
    .action(
      withSession<{ reason: string }, [string]>(async (session, { tenant, reason }, id) =>
        session.show(await session.api.showPayload({ tenant, id, reason }), ({ text }) => plain(text)),
      ),
    );

  operatorCommand(program, "audit", "list who changed or looked at what, and why", [
    "audit --since 7d",
    "audit --action showMessage",
  ])
    .option("--actor <token>", "only this token's")
    .option("--action <action>", "only this action")
    .option("--since <time>", 'from this time on, such as "7d" or "2027-01-31"', moment)
    .option("--until <time>", "before this time", moment)
    .option("-n, --limit <count>", "the most to list", wholeNumber, 50)
    .action(
      withSession<Input<"audit"> & { limit: number }>(async (session, options) => {
        const page = await collect(options.limit, (paging) => session.api.audit({ ...inputOf(options), ...paging }));
        session.show(
          page,
          ({ items }) =>
            table(items, {
              TIME: (entry) => when(entry.at),
              WHO: (entry) => entry.actor,
              TENANT: (entry) => entry.tenant,
              ACTION: (entry) => entry.action,
              WHY: (entry) => entry.reason,
              DETAIL: ({ detail }) =>
                Object.entries(detail)
                  .map(([name, value]) => `${name}=${value}`)
                  .join(" ")
                  .slice(0, 160),
            }) + more(page),
        );
      }),
    );
}
