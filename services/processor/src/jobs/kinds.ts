import type { JobKind } from "./run.js";

/** Every kind of job, by the name that it is stored under. */
export const KINDS: Record<string, JobKind<unknown, unknown>> = {};
