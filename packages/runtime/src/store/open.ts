import type { Service } from "../service/service.js";
import { Database } from "./database.js";
import { migrate } from "./migrate.js";
import { sql } from "./sql.js";
import { registerSteps } from "./steps.js";

/** A migrated database, and the installation that it belongs to. */
export interface Store {
  db: Database;
  installation: string;
}

/** Waits for Postgres, migrates it, and checks the config's names against it. */
export async function openStore(service: Service): Promise<Store> {
  const db = new Database();
  service.onStop(() => db.close());
  service.health.readyWhen("postgres", async () => (await db.query(sql`select`)).length === 1);
  return service.persist("reach Postgres", async () => {
    const applied = await migrate(db);
    if (applied.length > 0) service.log.info({ applied }, "migrated");
    await registerSteps(db, service.config);
    const [row] = await db.query<{ id: string }>(sql`select id from oncepost.installation`);
    return { db, installation: row!.id };
  });
}
