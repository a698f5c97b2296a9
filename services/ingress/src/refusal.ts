/** Every cause for which a delivery is not stored, with its status. A fault of ours is 503, which providers retry. */
export const STATUSES = {
  unsigned: 401,
  malformed: 401,
  mismatch: 401,
  stale: 401,
  "unknown-source": 404,
  "unknown-tenant": 404,
  method: 405,
  "too-slow": 408,
  "too-large": 413,
  "unknown-encoding": 415,
  "bad-encoding": 400,
  aborted: 400,
  overloaded: 503,
  unavailable: 503,
  "tenant-unavailable": 503,
  "cannot-verify": 503,
} as const;

export type Cause = keyof typeof STATUSES;

/** Thrown by a step to end a delivery. It is no Error, since a flood of them should not pay for stack traces. */
export class Refused {
  readonly cause: Cause;
  /** For the sender, who may be a stranger. */
  readonly detail: string;
  /** For operators only. */
  readonly inside: { fault?: string; secrets?: string[] };

  constructor(cause: Cause, detail: string, inside: Refused["inside"] = {}) {
    this.cause = cause;
    this.detail = detail;
    this.inside = inside;
  }
}
