import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { changing, moment, operatorCommand, withSession } from "../operator/command.js";

export function addRecoverCommands(program: Command): void {
  const examples = ['recover --reason "restored from the nightly backup" --down-since 2027-01-02T04:10Z'];
  changing(operatorCommand(program, "recover", "close incidents, and resume sending after a restore", examples))
    .helpGroup("Repair:")
    .option("--down-since <time>", "when the lost database last worked; later events are surely unsent", moment)
    .action(
      withSession<{ downSince?: string; reason: string }>(async (session, { downSince, reason }) => {
        let { items } = await session.api.incidents({});
        if (items.length === 0) return session.show({ items }, () => "There is no open incident.");
        for (const { detail } of items) console.error(detail);
        if (!(await session.agrees("Close these, and make unknown whatever a restore has left in doubt?"))) return;
        for (let unread; (unread = Math.max(0, ...items.map((one) => one.unread))) > 0; await sleep(1000)) {
          console.error(`Waiting for the processor to read ${unread} records again.`);
          ({ items } = await session.api.incidents({}));
        }
        const total = { unknown: 0, accepted: 0, deadLetters: 0 };
        for (let done = false; !done;) {
          const part = await session.api.recover({ downSince, reason });
          for (const name of ["unknown", "accepted", "deadLetters"] as const) total[name] += part[name];
          done = part.done;
        }
        session.show(
          total,
          () =>
            `Recovered. Operations that are now unknown: ${total.unknown}. Shown by feedback to have gone out: ` +
            `${total.accepted}. Parked events that are now dead letters: ${total.deadLetters}.`,
        );
      }),
    );

  program
    .command("halt")
    .helpGroup("Repair:")
    .description('after restoring Postgres, and before starting anything: hold all mail until "oncepost recover"')
    .action(async () => {
      const { Database } = await import("@oncepost/runtime/store/database");
      const { HALTED, haltForRestore } = await import("@oncepost/runtime/restore");
      const db = new Database();
      await haltForRestore(db, "an operator said so").finally(() => db.close());
      console.log(HALTED);
    });
}
