import type { Job } from "@oncepost/console/api/jobs";
import type { Operation } from "@oncepost/console/api/search";
import type { Tone } from "../ui/content.js";

/** A pause keeps it from going out. An unknown operation may be out already, whatever is paused. */
export const isHeld = ({ paused, state }: Pick<Operation, "paused" | "state">): boolean =>
  paused && state !== "unknown";

export const STATE_TONES: Record<Operation["state"], Tone> = {
  pending: "busy",
  sending: "busy",
  retrying: "warn",
  accepted: "good",
  failed: "bad",
  unknown: "doubt",
  skipped: "quiet",
  canceled: "quiet",
};

export const JOB_TONES: Record<Job["state"], Tone> = {
  queued: "quiet",
  running: "busy",
  done: "good",
  failed: "bad",
  canceled: "quiet",
};

export function feedbackTone(kind: string): Tone {
  if (["bounced", "complained", "failed", "suppressed"].includes(kind)) return "bad";
  return ["delayed", "unsubscribed"].includes(kind) ? "warn" : "good";
}
