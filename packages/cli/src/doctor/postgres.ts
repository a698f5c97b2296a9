import type { Config } from "@oncepost/core/config/config";
import { ConfigError, describeError } from "@oncepost/core/config/error";
import { evidenceOfRestore } from "@oncepost/runtime/restore";
import { Database, type Queryable } from "@oncepost/runtime/store/database";
import { openIncidents, type IncidentKind } from "@oncepost/runtime/store/incidents";
import { missing } from "@oncepost/runtime/store/migrate";
import { readServer, type PostgresServer } from "@oncepost/runtime/store/server";
import { checkSteps } from "@oncepost/runtime/store/steps";
import { asking, failure, firstFew, inTime, ok, problemsOr, skipped, warning, type Finding } from "./finding.js";

const REACH = "Check that Postgres is up, and DATABASE_URL's host, database, user and password.";
const BACKFILL = 'Fetch what the providers still have with "oncepost backfill", then close it with "oncepost recover".';
const FIXES: Record<IncidentKind, string> = {
  restored: 'Nothing is sent until "oncepost recover". First read "Sending is halted" in the runbook.',
  expired: BACKFILL,
  recreated: BACKFILL,
};

export async function checkPostgres(
  config: Config | undefined,
  seconds: number,
): Promise<Record<"postgres" | "incidents", Finding[]>> {
  let migrated: Database | undefined;
  const postgres = await asking(seconds, REACH, async () => {
    const db = new Database();
    const server = judgePostgres(await readServer(db));
    try {
      const lacking = await missing(db);
      if (lacking.length > 0) {
        const fix = 'Run "oncepost migrate", or let a service do it when it starts.';
        return [...server, warning(`Migrations to apply: ${lacking.join(", ")}.`, fix)];
      }
      migrated = db;
      if (config) await checkSteps(db, config);
      return [...server, ok("Its migrations are up to date.")];
    } catch (error) {
      const fix =
        error instanceof ConfigError
          ? "No service that needs Postgres starts until that is done."
          : "Let DATABASE_URL's user own the schema oncepost.";
      return [...server, failure(describeError(error), fix)];
    }
  });
  const db = migrated;
  return {
    postgres,
    incidents: db ? await checkIncidents(db, seconds) : [skipped("Not checked without a migrated database.")],
  };
}

export function judgePostgres(server: PostgresServer): Finding[] {
  const forgets = "so after a crash it can forget what was sent, and send it again";
  return problemsOr(`Version ${server.major}, and commits are synced to disk.`, [
    server.major < 15 && failure(`Version ${server.major} is too old.`, "Upgrade to Postgres 15 or newer."),
    !server.lz4 && failure("It has no lz4 compression.", "Use a build that has it, as the usual packages do."),
    server.readOnly &&
      failure("It is read-only.", "Point DATABASE_URL at the primary, and keep default_transaction_read_only off."),
    !server.fsync && failure(`fsync is off, ${forgets}.`, "Set fsync = on."),
    !server.synchronousCommit &&
      failure(
        `synchronous_commit is off, ${forgets}.`,
        "Set synchronous_commit = on for the server, the database and the user.",
      ),
    !server.fullPageWrites &&
      warning(
        "full_page_writes is off, so a power cut can corrupt it.",
        "Set it on, unless the storage never tears a page.",
      ),
  ]);
}

async function checkIncidents(db: Queryable, seconds: number): Promise<Finding[]> {
  // Where Kafka or its topics are away, its own check says so.
  const restore = inTime(seconds, () => evidenceOfRestore(db)).catch(() => undefined);
  return asking(2 * seconds, REACH, async () => {
    const [open, evidence] = await Promise.all([openIncidents(db), restore]);
    const findings = open.map(({ kind, detail }) => failure(detail, FIXES[kind]));
    if (evidence && !open.some(({ kind }) => kind === "restored")) {
      const fix = 'Run "oncepost halt", and read "Sending is halted" in the runbook.';
      findings.unshift(failure(`Postgres seems to have been restored or replaced: ${evidence}.`, fix));
    }
    return problemsOr("None is open.", firstFew(findings));
  });
}
