import { measureLag, type Lag } from "@oncepost/runtime/kafka/lag";
import { prefixed } from "@oncepost/runtime/kafka/topics";
import type { Service } from "@oncepost/runtime/service/service";
import type { Database, Queryable } from "@oncepost/runtime/store/database";
import { countMinute, minutesToCount, openMinutes } from "@oncepost/runtime/store/figures";
import { readOffsets } from "@oncepost/runtime/store/offsets";
import { readBacklog } from "@oncepost/runtime/store/work";
import { exposeBacklog, exposeIncidents, SCRAPE_MS, type Backlog } from "./gauges.js";
import { recent } from "./recent.js";

const ROLL_UP_MS = 15_000;
/** A count that takes longer than this is of a busy minute, and must not compete with the pipeline. */
const BUSY_MS = 100;
const REST_FACTOR = 20;
/** How long a person waits for fresh figures before getting the last ones. */
const GLANCE_MS = 80;

/** The console's view of how the pipeline is doing. */
export interface Watch {
  backlog(db: Queryable, tenant: string | null): Promise<Backlog>;
  /** Counts the latest minutes again, as far as that is quick. */
  freshenFigures(): Promise<unknown>;
}

/** Keeps the overview's figures rolled up, and exposes the backlog as gauges. */
export function startWatch(service: Service, db: Database): Watch {
  const topics = [prefixed("events"), prefixed("feedback")];
  const lag = recent(() => measureLag(topics, (topic) => readOffsets(db, topic)), 2);

  /** Counts minutes, newest first, and gives how long to rest before the next, if any is left. */
  async function count(which: "due" | "latest"): Promise<number | undefined> {
    await openMinutes(db);
    const minutes = await minutesToCount(db, which);
    const lags = minutes.length > 0 && which === "due" ? await lag(SCRAPE_MS) : undefined;
    for (const minute of minutes) {
      const began = Date.now();
      const moreInKafka = !lags || lags.some(({ oldestAt }) => oldestAt && +oldestAt < +minute + 65_000);
      await db.transaction((tx) => countMinute(tx, minute, moreInKafka), { byKey: true, durable: false });
      if (Date.now() - began > BUSY_MS) return REST_FACTOR * (Date.now() - began);
    }
    return minutes.length > 0 ? 0 : undefined;
  }
  service.loop("roll up figures", async () => (await count("due")) ?? ROLL_UP_MS);
  const latest = recent(() => count("latest"), REST_FACTOR);

  exposeBacklog(
    service,
    recent(async () => backlogOf(db, null, await lag(SCRAPE_MS)), 2),
  );
  exposeIncidents(service, db);
  return {
    backlog: async (tx, tenant) => backlogOf(tx, tenant, tenant === null ? await lag(GLANCE_MS) : undefined),
    freshenFigures: () => latest(GLANCE_MS),
  };
}

async function backlogOf(db: Queryable, tenant: string | null, lags: Lag[] | undefined): Promise<Backlog> {
  const waiting = await readBacklog(db, tenant);
  const unmeasured = { count: null, oldestAt: null };
  const stages = [
    { stage: "events", ...(lags?.[0] ?? unmeasured) },
    { stage: "feedback", ...(lags?.[1] ?? unmeasured) },
    ...(["parked", "outbox", "due", "unknown"] as const).map((stage) => ({ stage, ...waiting(stage) })),
  ] as const;
  return {
    // Kafka and the outbox are shared by all tenants.
    stages: stages.filter(({ stage }) => tenant === null || !["events", "feedback", "outbox"].includes(stage)),
    counts: {
      parked: waiting("parked").count,
      deadLetters: waiting("deadLetters").count,
      pending: waiting("pending").count,
      retrying: waiting("retrying").count,
      failed: waiting("failed").count,
      unknown: waiting("unknown").count,
      paused: waiting("paused").count,
    },
  };
}
