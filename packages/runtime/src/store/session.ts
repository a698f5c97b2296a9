import { obtain } from "@oncepost/core/collections";
import type pg from "pg";
import type { Sql } from "./sql.js";

/** A plan made for an empty table does not suit a backlog, and a backlog comes faster than statistics do. */
const PLAN_LIFE_MS = 2000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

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
  /** It writes and locks nothing, so it is a transaction only for the sake of its settings. */
  onlyReads?: boolean;
  /** Its statements take as long as they need. */
  unhurried?: boolean;
}

const UNHURRIED = { statement_timeout: "0" };
const ROUTINE = { ...BY_KEY, plan_cache_mode: "force_generic_plan" };

/** With what pg's types leave out. */
type Client = pg.PoolClient & Pick<pg.Client, "connection"> & { processID: number };

const names = new Map<string, string>();

/**
 * One connection. Behind a pooler such as PgBouncer, its next transaction may run on another server, so each brings its
 * own settings and names no statement. A direct one keeps both.
 */
export class Session {
  readonly #client: Client;
  #direct = false;
  /** What a direct connection has been set to, beside ALWAYS. Undefined while it has the server's defaults. */
  #settings: object | undefined;
  #plannedAt = 0;

  constructor(client: pg.PoolClient) {
    this.#client = client as Client;
  }

  needsNoBegin({ onlyReads = false }: TransactionOptions): boolean {
    return onlyReads && this.#direct;
  }

  async begin(options: TransactionOptions): Promise<void> {
    const { byKey, routine, durable, unhurried } = options;
    const settings = routine ? ROUTINE : byKey ? BY_KEY : unhurried ? UNHURRIED : ALWAYS;
    const begin = durable === false ? "begin; set local synchronous_commit = off" : "begin";
    if (this.#direct) {
      const stale = routine && Date.now() - this.#plannedAt > PLAN_LIFE_MS;
      if (stale) this.#plannedAt = Date.now();
      await Promise.all([
        this.#keep(settings),
        stale && this.#send("discard plans"),
        !this.needsNoBegin(options) && this.#send(begin),
      ]);
      return;
    }
    const results = await this.#send(`${begin}; select pg_backend_pid() as pid, ${setting(settings, "transaction")}`);
    // A pooler makes up the process id that it tells its clients.
    this.#direct = (results as unknown as pg.QueryResult[]).at(-1)!.rows[0].pid === this.#client.processID;
  }

  async run<Row>(statement: Sql, { routine, unhurried }: TransactionOptions): Promise<Row[]> {
    const values: unknown[] = [];
    const text = statement.spell(values);
    const name = routine && this.#direct ? obtain(names, text, () => `oncepost_${names.size}`) : undefined;
    const query = { name, text, values, query_timeout: unhurried ? LONGEST_TIMER_MS : undefined };
    return (await this.#send(query)).rows as Row[];
  }

  /** Runs a statement outside any transaction. */
  async runAlone<Row>(statement: Sql): Promise<Row[]> {
    return (await Promise.all([this.#keep(undefined), this.run<Row>(statement, {})]))[1];
  }

  /** Apart from any transaction, whose rollback would undo it. */
  #keep(settings: object | undefined): Promise<unknown> | undefined {
    if (settings === this.#settings) return undefined;
    this.#settings = settings;
    const text = settings ? `reset all; select ${setting(settings, "connection")}` : "reset all";
    return this.#send(text).catch((error: unknown) => {
      this.#settings = {};
      throw error;
    });
  }

  /** Statements that start together go out in one write. */
  #send(query: string | pg.QueryConfig): Promise<pg.QueryResult> {
    const { stream } = this.#client.connection;
    if (stream.writableCorked === 0) {
      stream.cork();
      setImmediate(() => stream.uncork());
    }
    return this.#client.query(query);
  }
}

function setting(settings: object, span: "transaction" | "connection"): string {
  return Object.entries({ ...ALWAYS, ...settings })
    .map(([name, value]) => `set_config('${name}', '${value}', ${span === "transaction"})`)
    .join(", ");
}
