import { backfill, scheduledBackfill } from "./backfill.js";
import { change } from "./change.js";
import { erase } from "./erase.js";
import { rebuild } from "./rebuild.js";
import { replay } from "./replay.js";
import { republish } from "./republish.js";
import { retention } from "./retention.js";
import type { JobKind } from "./run.js";

/** Every kind of job, by the name that it is stored under. */
export const KINDS: Record<string, JobKind<unknown, unknown>> = {
  replay,
  change,
  erase,
  retention,
  backfill,
  "scheduled backfill": scheduledBackfill,
  rebuild,
  republish,
};
