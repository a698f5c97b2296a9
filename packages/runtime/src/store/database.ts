import { obtain } from "@oncepost/core/collections";
import pg from "pg";
import { numberSetting, requiredSetting } from "../service/settings.js";
import { Session, type TransactionOptions } from "./session.js";
import type { Sql } from "./sql.js";

export type { TransactionOptions };

const INT8 = 20;
const DEADLOCK = "40P01";

/** The database, or a transaction on it. Within a transaction, statements started together share a round trip. */
export interface Queryable {
  query<Row = never>(statement: Sql): Promise<Row[]>;
}

export function databaseUrl(): string {
  return requiredSetting("DATABASE_URL", "postgres://oncepost@localhost/oncepost");
}

export class Database implements Queryable {
  readonly pool: pg.Pool;
  readonly #sessions = new WeakMap<pg.PoolClient, Session>();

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

  async query<Row = never>(statement: Sql): Promise<Row[]> {
    const client = await this.pool.connect();
    try {
      const rows = await this.#sessionOf(client).runAlone<Row>(statement);
      client.release();
      return rows;
    } catch (error) {
      client.release(true);
      throw error;
    }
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

  #sessionOf(client: pg.PoolClient): Session {
    return obtain(this.#sessions, client, () => new Session(client));
  }

  async #transact<Result>(work: (tx: Queryable) => Promise<Result>, options: TransactionOptions): Promise<Result> {
    const client = await this.pool.connect();
    const session = this.#sessionOf(client);
    let open = true;
    let failure: unknown;
    const tx: Queryable = {
      query<Row>(statement: Sql) {
        // After a failure, a straggling statement must not run on a connection that someone else has by now.
        if (!open) return Promise.reject(new Error("The transaction has ended"));
        // The statements behind one that failed say only that, and may be heard first.
        return session.run<Row>(statement, options).catch((error: unknown) => Promise.reject((failure ??= error)));
      },
    };
    try {
      const bare = session.needsNoBegin(options);
      const working = Promise.all([session.begin(options), work(tx)]);
      // Even at once, a statement that could not be built must keep the others from committing.
      await (options.atOnce ? Promise.race([working, new Promise(process.nextTick)]) : working);
      open = false;
      const [[, result], ended] = await Promise.all([working, bare ? undefined : client.query("commit")]);
      // After a swallowed error, COMMIT raises nothing and rolls back.
      if (ended && ended.command !== "COMMIT") throw new Error("The transaction was rolled back");
      client.release();
      return result;
    } catch (error) {
      open = false;
      // A kept statement may be what failed, as after a migration, so such a connection is not used again.
      await client.query("rollback").then(
        () => client.release(options.routine),
        () => client.release(true),
      );
      throw error;
    }
  }
}
