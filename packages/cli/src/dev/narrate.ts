import { setTimeout as sleep } from "node:timers/promises";
import { Database } from "@oncepost/runtime/store/database";
import { recentLines } from "@oncepost/runtime/store/narration";

/** Prints each decision, and each reason why nothing was sent, for as long as this process lives. */
export async function narrate(databaseUrl: string): Promise<never> {
  const db = new Database(databaseUrl);
  const since = new Date();
  for (let told = new Set<string>(); ; await sleep(300)) {
    // The tables are missing until the services have started, and they report any other trouble themselves.
    const lines = await recentLines(db, since).catch(() => undefined);
    if (!lines) continue;
    for (const { id, text } of lines) if (!told.has(id)) console.log(text.replace(/\p{Cc}/gu, " "));
    told = new Set(lines.map(({ id }) => id));
  }
}
