import type { Input } from "@oncepost/console/api/routes";
import { ConfigError } from "@oncepost/core/config/error";
import { Argument, Option, type Command } from "commander";
import {
  changing,
  filtering,
  filteringEvents,
  inputOf,
  operatorCommand,
  REASON,
  withSession,
  type CommonOptions,
} from "../operator/command.js";
import type { Session } from "../operator/session.js";
import { operationsTable } from "../operator/views.js";
import { pausesTable } from "./status.js";

type ChangeOptions = Omit<Input<"changeMany">, "change"> & CommonOptions;

export function addRepairCommands(program: Command): void {
  program.commandsGroup("Repair:");

  const replay = operatorCommand(
    program,
    "replay",
    "decide stored events again, after a preview; no effect is repeated",
    [
      "replay evt_1QxT",
      "replay --dead-letters --rule receipt",
      "replay --rule welcome --since 7d --before-start --preview    (what would it have done?)",
    ],
  );
  changing(filteringEvents(filtering(replay)))
    .argument("[term]", "an event id, order, key or address")
    .option("--dead-letters", "only open dead letters")
    .option("--cause <cause>", "only this group of dead letters")
    .option("--decided", "only events that --rule has decided before, as search lists them")
    .option("--before-start", "also reach events from before a rule's start")
    .option("--again", "also send where an event already had an effect under another rule or key")
    .action(
      withSession<Input<"replay"> & { again?: boolean }, [string?]>(async (session, { again, ...options }, q) =>
        session.previewThenConfirm(await session.api.replay({ ...inputOf(options), q }), again),
      ),
    );

  addChangeCommands(program);
  addPauseCommands(program);

  operatorCommand(program, "send-copy <operation>", "deliberately send an accepted email a second time", [
    'send-copy ID -r "customer lost it"',
  ])
    .requiredOption(...REASON)
    .action(
      withSession<{ reason: string }, [string]>(async (session, { tenant, reason }, id) =>
        session.show(await session.api.sendCopy({ tenant, id, reason }), (copy) => operationsTable([copy])),
      ),
    );

  operatorCommand(program, "dismiss <dead-letter>", "close a dead letter without replaying it", [
    'dismiss ID -r "a test event"',
  ])
    .requiredOption(...REASON)
    .action(
      withSession<{ reason: string }, [string]>(async (session, { tenant, reason }, id) =>
        session.show(await session.api.dismissDeadLetter({ tenant, id, reason }), () => "Dismissed."),
      ),
    );
}

function addChangeCommands(program: Command): void {
  function command(name: string, description: string, examples: string[]): Command {
    return changing(filtering(operatorCommand(program, name, description, examples)))
      .argument("[term]", "an operation's id, or an order, key or address")
      .option("--state <state>", "only operations in this state")
      .option("--cause <cause>", "only this group of a work list")
      .option("--template-version <version>", "only mail rendered from this version");
  }
  const preview = async (
    session: Session,
    change: Input<"changeMany">["change"],
    options: ChangeOptions,
    q?: string,
  ): Promise<void> => session.previewThenConfirm(await session.api.changeMany({ ...inputOf(options), change, q }));

  command("retry", "queue failed operations again, after a preview", [
    "retry ID",
    "retry --rule receipt --since 1d",
    "retry ord_1042 --state canceled",
  ]).action(withSession<ChangeOptions, [string?]>((session, options, q) => preview(session, "retry", options, q)));
  command("cancel", "cancel operations that wait to be sent, after a preview", [
    "cancel ann@example.com",
    "cancel --rule reminder",
    "cancel --state failed --until 30d",
  ]).action(withSession<ChangeOptions, [string?]>((session, options, q) => preview(session, "cancel", options, q)));
  command("settle", "say whether unknown operations went out, after a preview", [
    'settle ID --as sent -r "it is in the relay\'s log"',
  ])
    .addOption(
      new Option("--as <verdict>", "one that was not sent can then be retried")
        .choices(["sent", "not-sent"])
        .makeOptionMandatory(),
    )
    .action(
      withSession<ChangeOptions & { as: "sent" | "not-sent" }, [string?]>(async (session, { as, ...options }, q) => {
        if (!options.reason && !options.preview) throw new ConfigError("Say how you know, with --reason.");
        await preview(session, `settle-${as}`, options, q);
      }),
    );
}

function addPauseCommands(program: Command): void {
  type Args = [Input<"pause">["kind"], string];
  function command(name: string, description: string, examples: string[]): Command {
    return operatorCommand(program, name, description, examples)
      .addArgument(new Argument("<kind>", "what it is").choices(["rule", "mailer"]))
      .argument("<name>", "its name in the config; an HTTP step is the mailer rule/step");
  }
  command("pause", "hold back a rule's or mailer's sends; nothing is dropped", ['pause rule receipt -r "wrong totals"'])
    .requiredOption(...REASON)
    .action(
      withSession<{ reason: string }, Args>(async (session, { tenant, reason }, kind, name) =>
        session.show(await session.api.pause({ tenant, kind, name, reason }), pausesTable),
      ),
    );
  command("resume", "end a pause", ["resume rule receipt", "resume mailer default --tenant acme"])
    .option(...REASON)
    .action(
      withSession<object, Args>(async (session, { tenant, reason }, kind, name) =>
        session.show(await session.api.resume({ tenant, kind, name, reason }), pausesTable),
      ),
    );
}
