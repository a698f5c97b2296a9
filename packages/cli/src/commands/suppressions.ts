import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import type { Suppression } from "@oncepost/console/api/feedback";
import type { Output } from "@oncepost/console/api/routes";
import { ConfigError, describeError } from "@oncepost/core/config/error";
import type { Command } from "commander";
import { changing, operatorCommand, REASON, withSession } from "../operator/command.js";
import { table, when } from "../operator/output.js";

const CATEGORY = ["--category <name>", 'only this optional category, or "*" for all of them'] as const;

interface Scoped {
  category?: string;
}

export function addSuppressionCommands(program: Command): void {
  const parent = program
    .command("suppressions")
    .helpGroup("Repair:")
    .description("list, add, remove, import or export the addresses that get no mail");

  operatorCommand(parent, "list [address]", "list the newest suppressions, or one address's", [
    "suppressions list",
    "suppressions list ada@example.com",
  ]).action(
    withSession<object, [string | undefined]>(async (session, { tenant }, address) =>
      session.show(
        await session.api.suppressions({ tenant, address }),
        ({ items, next }) =>
          list(items) + (next ? '\n\nThere are more. "oncepost suppressions export" gives them all.' : ""),
      ),
    ),
  );

  operatorCommand(parent, "add <address>", "stop mail to an address", [
    'suppressions add ada@example.com --reason "asked by phone"',
  ])
    .option(...CATEGORY)
    .option(...REASON)
    .action(
      withSession<Scoped, [string]>(async (session, { tenant, category, reason }, address) =>
        session.show(await session.api.addSuppression({ tenant, address, category, reason }), (now) =>
          list(now.suppressions),
        ),
      ),
    );

  operatorCommand(parent, "remove <address>", "lift an address's suppression of all mail, or of one category", [
    "suppressions remove ada@example.com",
    "suppressions remove ada@example.com --category news",
  ])
    .option(...CATEGORY)
    .option(...REASON)
    .action(
      withSession<Scoped, [string]>(async (session, { tenant, category = "", reason }, address) =>
        session.show(
          await session.api.removeSuppression({ tenant, address, category, reason }),
          ({ changed, suppressions }) => {
            const done = changed ? "Removed." : `It had no suppression of ${scope(category)}.`;
            return suppressions.length > 0 ? `${done} These still hold:\n${list(suppressions)}` : done;
          },
        ),
      ),
    );

  const importing = operatorCommand(
    parent,
    "import <file>",
    'suppress the addresses in a CSV file ("-" for standard input)',
    ["suppressions import bounces.csv", 'suppressions import unsubscribes.csv --category "*" --yes'],
  );
  changing(importing)
    .option(...CATEGORY)
    .option("--column <heading>", "the column of addresses, if several hold some")
    .action(
      withSession<Scoped & { column?: string }, [string]>(async (session, options, file) => {
        const { tenant, category, column, reason } = options;
        const input = { tenant, category, column, reason, csv: await read(file) };
        let result = await session.api.importSuppressions({ ...input, preview: !options.yes });
        if (!options.yes && !options.preview) {
          console.error(`${summary(result)}\n`);
          if (!(await session.agrees("Go ahead?"))) return;
          result = await session.api.importSuppressions(input);
        }
        session.show(result, summary);
        if (result.unreadable > 0) process.exitCode = 1;
      }),
    );

  operatorCommand(parent, "export", "print every suppression as CSV", ["suppressions export > suppressions.csv"])
    .option(...REASON)
    .action(
      withSession(async (session, { tenant, reason, json }) => {
        let after: string | undefined;
        do {
          const page = await session.api.exportSuppressions({ tenant, reason, after });
          if (!process.stdout.write(json ? `${JSON.stringify(page)}\n` : page.csv)) await once(process.stdout, "drain");
          after = page.next ?? undefined;
        } while (after !== undefined);
      }),
    );
}

function read(file: string): Promise<string> {
  return (file === "-" ? text(process.stdin) : readFile(file, "utf8")).catch((error: unknown) => {
    throw new ConfigError(`Cannot read ${file}: ${describeError(error)}`);
  });
}

function scope(category: string): string {
  return category === "" ? "all mail" : category === "*" ? "optional mail" : category;
}

function list(suppressions: readonly Suppression[]): string {
  return table(suppressions, {
    ADDRESS: (one) => one.address ?? "(erased)",
    TENANT: (one) => one.tenant,
    STOPS: (one) => scope(one.category),
    CAUSE: (one) => one.cause,
    SINCE: (one) => when(one.since),
  });
}

function summary({ categories, subscribed, unreadable, faults }: Output<"importSuppressions">): string {
  const counts = table(
    categories,
    {
      STOPS: (one) => scope(one.category),
      NEW: (one) => one.added,
      "ALREADY SUPPRESSED": (one) => one.known,
      "AGAIN AFTER A REMOVAL": (one) => one.restored,
    },
    "No address to suppress.",
  );
  const notes = [
    ...(subscribed > 0 ? [`Left out as subscribed: ${subscribed}.`] : []),
    ...(unreadable > 0 ? [`Left out as unreadable: ${unreadable}.`] : []),
    ...faults.map(({ row, cause }) => `  Row ${row}: ${cause}`),
  ];
  return [counts, ...notes].join("\n");
}
