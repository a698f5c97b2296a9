import type { Role } from "@oncepost/console/api/route";
import type { Output } from "@oncepost/console/api/routes";
import { chunks } from "@oncepost/core/collections";
import { Option, type Command } from "commander";
import { changing, operatorCommand, REASON, withSession } from "../operator/command.js";
import { plain, table, when } from "../operator/output.js";

const KEYS_PER_CALL = 5000;

export function addAdministerCommands(program: Command): void {
  addTokenCommands(program.command("tokens").helpGroup("Administer:").description("make, list and revoke tokens"));
  addImportCommand(program);

  operatorCommand(program, "erase <address>", "remove a person and cancel their unsent mail, for good", [
    'erase ann@example.com -r "request 81"',
  ])
    .helpGroup("Administer:")
    .option(...REASON)
    .option("-y, --yes", "do not ask first")
    .action(
      withSession<object, [string]>(async (session, { tenant, reason }, address) => {
        if (await session.agrees(`Erase ${address} from ${tenant ?? "every tenant"}? This cannot be undone.`))
          await session.follow(await session.api.erase({ tenant, address, reason }));
      }),
    );
}

function addTokenCommands(tokens: Command): void {
  operatorCommand(tokens, "create <name>", "make a token, and print its secret this once", [
    "tokens create ann --role operator",
    "tokens create acme-support --tenant acme",
  ])
    .addOption(
      new Option("--role <role>", "a viewer changes nothing and sees no content")
        .choices(["viewer", "operator"])
        .default("viewer"),
    )
    .action(
      withSession<{ role: Role }, [string]>(async (session, { tenant, role }, name) =>
        session.show(await session.api.createToken({ tenant, role, name }), ({ secret }) => secret),
      ),
    );

  operatorCommand(tokens, "list", "list tokens", ["tokens list"]).action(
    withSession(async (session, { tenant }) =>
      session.show(await session.api.tokens({ tenant }), ({ items }) =>
        table(items, {
          NAME: (token) => token.name,
          ROLE: (token) => token.role,
          TENANT: (token) => token.tenant ?? "all",
          CREATED: (token) => `${when(token.createdAt)} by ${token.createdBy}`,
          REVOKED: (token) => when(token.revokedAt),
        }),
      ),
    ),
  );

  operatorCommand(tokens, "revoke <name>", "revoke a token at once", ["tokens revoke ann"]).action(
    withSession<object, [string]>(async (session, _options, name) =>
      session.show(await session.api.revokeToken({ name }), () => "Revoked."),
    ),
  );
}

function addImportCommand(program: Command): void {
  const command = operatorCommand(
    program,
    "import-keys <rule> <file>",
    "mark facts as already sent by your old system",
    ["import-keys receipt sent.txt", "import-keys refund refunds.csv --column order_id --column refund_id"],
  );
  changing(command)
    .helpGroup("Administer:")
    .option(
      "--column <name>",
      "the CSV column of each part of the key, in order (default: a key on each line)",
      (name: string, earlier: string[] = []) => [...earlier, name],
    )
    .action(
      withSession<{ column?: string[] }, [string, string]>(async (session, options, rule, file) => {
        const { tenant, reason, column = [] } = options;
        const { readKeyFile } = await import("../operator/key-file.js");
        const keys = [...new Map(readKeyFile(file, column).map((key) => [JSON.stringify(key), key])).values()];

        async function send(preview: boolean): Promise<Output<"importKeys">> {
          const sum = { imported: 0, known: 0, seen: 0, canceled: 0 };
          for (const some of chunks(keys, KEYS_PER_CALL)) {
            const counts = await session.api.importKeys({ tenant, rule, keys: some, preview, reason });
            for (const name of ["imported", "known", "seen", "canceled"] as const) sum[name] += counts[name];
            if (process.stderr.isTTY) process.stderr.write(`${sum.imported + sum.known} of ${keys.length}\r`);
          }
          return sum;
        }

        const preview = await send(true);
        const examples = keys.slice(0, 3).map((key) => JSON.stringify(key));
        const words = plain(
          `${preview.imported} new keys and ${preview.known} imported before, such as ${examples.join(", ")}.\n` +
            `The rule has decided ${preview.seen} of them. ${preview.canceled} unsent operations would be canceled.`,
        );
        if (options.preview) return session.show(preview, () => words);
        console.error(words);
        if (await session.agrees("Import them?"))
          session.show(
            await send(false),
            ({ imported, canceled }) => `Imported ${imported} keys, and canceled ${canceled} operations.`,
          );
      }),
    );
}
