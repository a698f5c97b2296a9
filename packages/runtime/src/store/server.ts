import type { Queryable } from "./database.js";
import { sql } from "./sql.js";

export interface PostgresServer {
  major: number;
  lz4: boolean;
  readOnly: boolean;
  fsync: boolean;
  synchronousCommit: boolean;
  fullPageWrites: boolean;
}

/** The settings that the promises rest on, as they apply to this user on this database. */
export async function readServer(db: Queryable): Promise<PostgresServer> {
  const [row] = await db.query<PostgresServer>(sql`
    select current_setting('server_version_num')::int / 10000 as major,
      exists (select from pg_settings where name = 'default_toast_compression' and 'lz4' = any(enumvals)) as lz4,
      current_setting('transaction_read_only')::boolean as "readOnly",
      current_setting('fsync')::boolean as fsync,
      current_setting('synchronous_commit') <> 'off' as "synchronousCommit",
      current_setting('full_page_writes')::boolean as "fullPageWrites"`);
  return row!;
}
