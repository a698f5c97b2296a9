import { readdirSync, readFileSync } from "node:fs";
import { ConfigError } from "@oncepost/core/config/error";
import type { Database, Queryable } from "./database.js";
import { Sql, sql } from "./sql.js";

const FOLDER = new URL("../../migrations/", import.meta.url);
const LOCK = 0x6f6e6365;

/**
 * Applies the migrations that the database lacks, all or none, and gives their names. The lock belongs to the
 * transaction, so that it also works behind PgBouncer.
 */
export async function migrate(db: Database): Promise<string[]> {
  // Most starts have nothing to do, and then need no right to create anything.
  if ((await missing(db)).length === 0) return [];
  return db.transaction(
    async (tx) => {
      await tx.query(sql`select pg_advisory_xact_lock(${LOCK})`);
      const [schema] = await tx.query(sql`select from pg_namespace where nspname = 'oncepost'`);
      if (!schema) await tx.query(sql`create schema oncepost`);
      await tx.query(sql`
      create table if not exists oncepost.migrations (name text primary key, applied_at timestamptz not null default now())`);
      const names = await missing(tx);
      for (const name of names) {
        await tx.query(new Sql([readFileSync(new URL(`${name}.sql`, FOLDER), "utf8")], []));
        await tx.query(sql`insert into oncepost.migrations (name) values (${name})`);
      }
      return names;
    },
    { unhurried: true },
  );
}

/** The migrations still to apply. Refuses a database that a newer release has migrated. */
export async function missing(db: Queryable): Promise<string[]> {
  const known = readdirSync(FOLDER)
    .map((file) => file.replace(/\.sql$/, ""))
    .sort();
  const [table] = await db.query(sql`select from pg_tables where schemaname = 'oncepost' and tablename = 'migrations'`);
  const rows = table ? await db.query<{ name: string }>(sql`select name from oncepost.migrations order by name`) : [];
  const applied = rows.map(({ name }) => name);
  const newer = applied.findLast((name) => !known.includes(name));
  if (newer) {
    throw new ConfigError(
      `The database is at migration ${newer}, but this release knows only up to ${known.at(-1)}. Upgrade Oncepost.`,
    );
  }
  return known.filter((name) => !applied.includes(name));
}
