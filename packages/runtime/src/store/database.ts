import pg from "pg";
import { numberSetting, requiredSetting } from "../service/settings.js";
import type { Sql } from "./sql.js";

const INT8 = 20;
const DEADLOCK = "40P01";

// Set for each transaction, not each connection, so that they hold behind PgBouncer. The timeouts free the locks of
// a frozen process.
const BEGIN = `begin; set local idle_in_transaction_session_timeout = '5s'; set local statement_timeout = '30s';
  set local jit = off;`;
// A batch's statements find rows by key, in the order given. Left alone, the planner scans a whole table for as long
// as its statistics call it small.
const BY_KEY = `set local enable_seqscan = off; set local enable_bitmapscan = off; set local enable_hashjoin = off;
  set local enable_mergejoin = off;`;

/** The database, or a transaction on it. Within a transaction, statements started together share a round trip. */
export interface Queryable {
  query<Row = never>(statement: Sql): Promise<Row[]>;
}

export interface TransactionOptions {
  /** Use indexes and nested loops whatever the statistics say. */
  byKey?: boolean;
  /** False where losing the commit in a crash would be harmless. */
  durable?: boolean;
  /** `work` starts all its statements before it first waits, so COMMIT can follow them in the same round trip. */
  atOnce?: boolean;
}

export function databaseUrl(): string {
  return requiredSetting("DATABASE_URL", "postgres://oncepost@localhost/oncepost");
}

export class Database implements Queryable {
  readonly pool: pg.Pool;

  constructor(url: string = databaseUrl()) {
    this.pool = new pg.Pool({
      connectionString: url,
      application_name: "oncepost",
      max: numberSetting("DATABASE_POOL_SIZE", 2, 200) ?? 10,
      connectionTimeoutMillis: 10_000,
      idleTimeoutMillis: 300_000,
      query_timeout: 40_000,
      keepAlive: true,
      pipeline: true,
      types: { getTypeParser: (oid: number) => (oid === INT8 ? Number : pg.types.getTypeParser(oid)) },
    } as pg.PoolConfig);
    // A broken connection fails its query, and the pool drops it. Unheard, the same error would end the process.
    this.pool.on("error", () => undefined).on("connect", (client) => client.on("error", () => undefined));
  }

  query<Row = never>(statement: Sql): Promise<Row[]> {
    return run<Row>(this.pool, statement);
  }

  /** `work` may run again after a deadlock. When this throws, the transaction may still have committed. */
  async transaction<Result>(
    work: (tx: Queryable) => Promise<Result>,
    options: TransactionOptions = {},
  ): Promise<Result> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#transact(work, options);
      } catch (error) {
        if ((error as { code?: string }).code !== DEADLOCK || tries === 5) throw error;
      }
    }
  }

  close(): Promise<void> {
    return this.pool.end();
  }

  async #transact<Result>(work: (tx: Queryable) => Promise<Result>, options: TransactionOptions): Promise<Result> {
    const client = await this.pool.connect();
    let open = true;
    const tx: Queryable = {
      // After a failure, a straggling statement must not run on a connection that someone else has by now.
      query: (statement) => (open ? run(client, statement) : Promise.reject(new Error("The transaction has ended"))),
    };
    try {
      const begin =
        BEGIN + (options.byKey ? BY_KEY : "") + (options.durable === false ? "set local synchronous_commit = off" : "");
      const working = Promise.all([client.query(begin), work(tx)]);
      // Even at once, a statement that could not be built must keep the others from committing.
      await (options.atOnce ? Promise.race([working, new Promise(process.nextTick)]) : working);
      open = false;
      const [[, result], { command }] = await Promise.all([working, client.query("commit")]);
      // After a swallowed error, COMMIT raises nothing and rolls back.
      if (command !== "COMMIT") throw new Error("The transaction was rolled back");
      client.release();
      return result;
    } catch (error) {
      open = false;
      await client.query("rollback").then(
        () => client.release(),
        () => client.release(true),
      );
      throw error;
    }
  }
}

async function run<Row>(on: pg.Pool | pg.PoolClient, statement: Sql): Promise<Row[]> {
  const values: unknown[] = [];
  const text = statement.spell(values);
  return (await on.query(text, values)).rows as Row[];
}
