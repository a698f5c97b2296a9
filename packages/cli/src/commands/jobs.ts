import type { Command } from "commander";
import { operatorCommand, withSession } from "../operator/command.js";
import { table, when } from "../operator/output.js";

export function addJobCommands(program: Command): void {
  const jobs = program.command("jobs").helpGroup("Repair:").description("list, follow or cancel long work");

  operatorCommand(jobs, "list", "list the newest jobs", ["jobs list", "jobs list --kind replay"])
    .option("--kind <kind>", "only this kind")
    .action(
      withSession<{ kind?: string }>(async (session, { tenant, kind }) =>
        session.show(await session.api.jobs({ tenant, kind }), ({ items }) =>
          table(items, {
            ID: (job) => job.id,
            KIND: (job) => job.kind + (job.preview ? " preview" : ""),
            TENANT: (job) => job.tenant,
            STATE: (job) => job.state,
            DONE: (job) => job.done,
            BY: (job) => job.createdBy ?? "schedule",
            FINISHED: (job) => when(job.finishedAt),
            ERROR: (job) => job.error,
          }),
        ),
      ),
    );

  operatorCommand(jobs, "follow <id>", "show a job's progress until it ends; Ctrl-C cancels it", [
    "jobs follow ID",
  ]).action(
    withSession<object, [string]>(async (session, { tenant }, id) =>
      session.follow(await session.api.job({ tenant, id })),
    ),
  );

  operatorCommand(jobs, "cancel <id>", "stop a job; what it has done stays done", ["jobs cancel ID"]).action(
    withSession<object, [string]>(async (session, { tenant }, id) =>
      session.show(await session.api.cancelJob({ tenant, id }), (job) => `The job is ${job.state}.`),
    ),
  );
}
