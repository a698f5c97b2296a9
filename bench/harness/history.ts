// A long history, made by copying the rows of a short real one. It reads the tables' columns, so it follows the schema.
import { feedbackRequest, sentMail } from "./feedback.ts";
import { flood } from "./load.ts";
import { warmUp } from "./rush.ts";
import type { Storage } from "./storage.ts";
import { drained } from "./time.ts";
import type { Trial } from "./trial.ts";

const SEED_ORDERS = 1000;
const SPAN = "6 days";
const TABLES = ["events", "operations", "decisions", "attempts", "duplicates", "feedback", "projections"];
const NAMES = new Set(["provider_id", "message_id", "resource", "key", "record_id", "delivery_id", "idempotency_key"]);

/** Leaves Oncepost stopped, with about this many operations, in whole thousands. A fifth of them have feedback. */
export async function makeHistory(trial: Trial, operations: number): Promise<void> {
  const { storage } = trial;
  await trial.start();
  await warmUp(trial, SEED_ORDERS);
  const heard = (await sentMail(trial)).filter((_, index) => index % 5 === 0);
  await flood(
    trial.ports.ingress,
    heard.map((mail) => feedbackRequest(mail, "email.delivered")),
  );
  await trial.caughtUp("feedback");
  await trial.stop();

  const copies = Math.ceil(operations / SEED_ORDERS) - 1;
  if (copies < 1) return;
  console.error(`Storing ${(copies + 1) * SEED_ORDERS} operations`);
  await Promise.all(TABLES.map((table) => multiply(storage, table, copies)));
  // As if reconciliation had passed over it long ago. The overview's figures are counted afresh.
  await storage.query("update oncepost.reconciled set accepted_at = now(); truncate oncepost.figures");
  await storage.query("checkpoint");
}

async function multiply(storage: Storage, table: string, copies: number): Promise<void> {
  const columns = await storage.query<{ name: string; type: string }>(
    `select column_name as name, udt_name as type from information_schema.columns
     where table_schema = 'oncepost' and table_name = $1 and is_generated = 'NEVER' and is_identity = 'NO'`,
    table,
  );
  const indexes = await storage.query<{ name: string; definition: string }>(
    `select indexrelid::regclass::text as name, pg_get_indexdef(indexrelid) as definition from pg_index
     where indrelid = $1::regclass and not indisunique`,
    `oncepost.${table}`,
  );
  await storage.query(`
    set local maintenance_work_mem = '256MB';
    ${indexes.map(({ name }) => `drop index ${name};`).join("")}
    with real as materialized (select * from oncepost.${table})
    insert into oncepost.${table} (${columns.map(({ name }) => `"${name}"`)})
    select ${columns.map(({ name, type }) => copyOf(name, type, copies))}
    from generate_series(${copies}, 1, -1) as copies (n),
      -- The offset keeps the copies in order, oldest first, as a real history lies on disk.
      lateral (select * from real where n > 0 offset 0) as seed;
    ${indexes.map(({ definition }) => `${definition};`).join("")}`);
  await storage.query(`vacuum analyze oncepost.${table}`);
}

/** A column's value in copy `n`. The same value changes the same way everywhere, so references hold. */
function copyOf(name: string, type: string, copies: number): string {
  const value = `seed."${name}"`;
  const uuid = (of: string): string => `md5(${of}::text || n)::uuid`;
  if (type === "uuid") return uuid(value);
  if (type === "_uuid") return `array(select ${uuid("id")} from unnest(${value}) as ids (id))`;
  if (type === "timestamptz") return `${value} - interval '${SPAN}' * (n::float / ${copies})`;
  if (name === "ref") return `${uuid(value)}::text`;
  if (name === "address") return `n || '.' || ${value}`;
  return NAMES.has(name) ? `${value} || '-' || n` : value;
}

/** Starts Oncepost, and waits until it has counted the past for the overview, which it would have done long ago. */
export async function startOnHistory(trial: Trial): Promise<void> {
  await trial.start();
  const uncounted = `select case when count(*) = 0 then 1 else count(*) filter (where check_at <= now()) end
    from oncepost.figures`;
  await drained("minutes uncounted", () => trial.storage.number(uncounted));
}
