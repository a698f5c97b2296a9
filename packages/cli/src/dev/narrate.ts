import { setTimeout as sleep } from "node:timers/promises";
import { Database } from "@oncepost/runtime/store/database";
import { recentHappenings } from "@oncepost/runtime/store/recent";

/** Prints each decision, and each reason why nothing was sent, for as long as this process lives. */
export async function narrate(databaseUrl: string): Promise<never> {
  const db = new Database(databaseUrl);
  const since = new Date();
  for (let told = new Set<string>(); ; await sleep(300)) {
    // The tables are missing until the services have started, and they report any other trouble themselves.
    const happenings = await recentHappenings(db, since).catch(() => undefined);
    if (!happenings) continue;
    for (const { id, text } of happenings) if (!told.has(id)) console.log(text.replace(/\p{Cc}/gu, " "));
    told = new Set(happenings.map(({ id }) => id));
  }
}
