import { Database } from "@oncepost/runtime/store/database";
import { migrate } from "@oncepost/runtime/store/migrate";
import { System } from "./system.js";

/** A migrated database with no service on it, for calling the store directly. */
export async function createStore() {
  const system = await System.create("tests/configs/pipeline.config.ts");
  const db = new Database(system.env.DATABASE_URL);
  await migrate(db);
  return { system, db, stop: () => db.close().finally(() => system.stop()) };
}
