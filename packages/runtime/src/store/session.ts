import { obtain } from "@oncepost/core/collections";
import type pg from "pg";
import type { Sql } from "./sql.js";

/** A plan made for an empty table does not suit a backlog, and a backlog comes faster than statistics do. */
const PLAN_LIFE_MS = 2000;

// The timeouts free the locks of a frozen process.
const ALWAYS = { idle_in_transaction_session_timeout: "5s", statement_timeout: "30s", jit: "off" };
// A batch's statements find rows by key, in the order given. Left alone, the planner scans a whole table for as long
// as its statistics call it small.
const BY_KEY = { enable_seqscan: "off", enable_bitmapscan: "off", enable_hashjoin: "off", enable_mergejoin: "off" };

export interface TransactionOptions {
  /** Use indexes and nested loops whatever the statistics say. */
  byKey?: boolean;
  /** `byKey`, and on every event's path, so its statements are kept parsed and planned. Their texts must be few. */
  routine?: boolean;
  /** False where losing the commit in a crash would be harmless. */
  durable?: boolean;
  /** `work` starts all its statements before it first waits, so COMMIT can follow them in the same round trip. */
  atOnce?: boolean;
}

const names = new Map<string, string>();

/** One connection, as transactions use it. */
export class Session {
  readonly #client: pg.PoolClient;
  /** Behind a pooler such as PgBouncer, the next transaction may run on a server that lacks our statements. */
  #direct = false;
  #plannedAt = 0;

  constructor(client: pg.PoolClient) {
    this.#client = client;
  }

  /** Settings are for the transaction and not the connection, so that they hold behind a pooler. */
  async begin({ byKey, routine, durable }: TransactionOptions): Promise<void> {
    const settings = {
      ...ALWAYS,
      ...((byKey || routine) && BY_KEY),
      ...(routine && { plan_cache_mode: "force_generic_plan" }),
      ...(durable === false && { synchronous_commit: "off" }),
    };
    const set = Object.entries(settings).map(([name, value]) => `set_config('${name}', '${value}', true)`);
    const stale = this.#direct && Date.now() - this.#plannedAt > PLAN_LIFE_MS;
    if (stale) this.#plannedAt = Date.now();
    this.#shareWrite();
    const text = `begin; ${stale ? "discard plans; " : ""}select pg_backend_pid(), concat(${set.join(", ")})`;
    const results = (await this.#client.query({ text, rowMode: "array" })) as unknown as pg.QueryArrayResult[];
    // A pooler makes up the process id that it tells its clients.
    this.#direct = results.at(-1)!.rows[0]![0] === (this.#client as pg.PoolClient & { processID: number }).processID;
  }

  async run<Row>(statement: Sql, { routine }: TransactionOptions): Promise<Row[]> {
    const values: unknown[] = [];
    const text = statement.spell(values);
    const name = routine && this.#direct ? obtain(names, text, () => `oncepost_${names.size}`) : undefined;
    this.#shareWrite();
    return (await this.#client.query({ name, text, values })).rows as Row[];
  }

  /** Statements that start together go out in one write. */
  #shareWrite(): void {
    const { stream } = (this.#client as pg.PoolClient & Pick<pg.Client, "connection">).connection;
    if (stream.writableCorked > 0) return;
    stream.cork();
    setImmediate(() => stream.uncork());
  }
}
