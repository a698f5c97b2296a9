import type { Event, Operation } from "@oncepost/console/api/search";
import type { Entry } from "@oncepost/console/api/timeline";
import { capital, count, duration } from "../lib/format.js";
import { feedbackTone, isHeld, STATE_TONES } from "../lib/tones.js";
import type { Tone } from "../ui/content.js";
import type { IconName } from "../ui/icon.js";
import { subjectOf, type Story } from "./story.js";

/** The answer to "why was this sent, or not?" for one operation, or for an event that led to none. */
export interface Verdict {
  id: string;
  at: string;
  tone: Tone;
  icon: IconName;
  answer: string;
  subject: string;
  why: string;
  /** What the provider reported afterwards. */
  feedback: string[];
  operation?: Operation;
  /** The events behind it, the deciding one first. */
  events: Event[];
  rule?: string;
}

const ANSWERS: Record<Operation["state"], [string, IconName]> = {
  pending: ["Not sent yet", "clock"],
  sending: ["Being sent", "send"],
  retrying: ["Not sent yet", "replay"],
  accepted: ["Sent", "check"],
  failed: ["Not sent", "failed"],
  unknown: ["May have been sent", "unknown"],
  skipped: ["Not sent", "skip"],
  canceled: ["Not sent", "skip"],
};

export const sentence = (text: string): string => capital(text).replace(/(?<![.!?])$/, ".");

/** Newest first. */
export function verdictsOf(story: Story): Verdict[] {
  const all = [
    ...story.operations.map((operation) => ofOperation(story, operation)),
    ...story.events.flatMap((event) => ofEvent(story, event)),
  ];
  // That no rule listens to an event is an answer only where there is no better one.
  const telling = all.filter(({ rule, tone }) => rule || tone !== "quiet");
  return (telling.length > 0 ? telling : all).sort((a, b) => b.at.localeCompare(a.at));
}

function ofOperation(story: Story, operation: Operation): Verdict {
  const { id, state, rule, key, step, copy, kind, address, eventId } = operation;
  const named = story.about(id, "decision");
  const events = [...new Set([eventId, ...named.map((decision) => decision.eventId)])].flatMap(
    (eventId) => story.event(eventId) ?? [],
  );
  const reports = story.about(id, "feedback");
  const harm = reports.findLast(({ feedback }) => feedbackTone(feedback) === "bad");
  const manySteps = story.hasManySteps(rule);
  const [answer, icon] = ANSWERS[state];
  return {
    id,
    at: operation.createdAt,
    tone: harm || isHeld(operation) ? "warn" : STATE_TONES[state],
    icon: harm ? "alert" : isHeld(operation) ? "pause" : icon,
    answer: harm && state === "accepted" ? `Sent, then ${harm.feedback}` : answer,
    subject: [
      copy > 0 && `copy ${copy + 1} of`,
      manySteps || kind === "http" ? `${rule} (${step})` : rule,
      `for ${key}`,
      address && `to ${address}`,
    ]
      .filter(Boolean)
      .join(" "),
    why: [explain(story, operation, events), harm?.detail && sentence(harm.detail)].filter(Boolean).join(" "),
    feedback: [...new Set(reports.map(({ feedback }) => feedback))].filter((kind) => kind !== "sent"),
    operation,
    events,
    rule,
  };
}

function explain(story: Story, operation: Operation, events: Event[]): string {
  const { state, attempts, acceptedAt, nextTryAt, copy, eventId } = operation;
  const reason = sentence(operation.reason ?? "no reason was given");
  if (isHeld(operation)) return "Its rule or mailer is paused. It goes out when that is resumed.";
  switch (state) {
    case "pending":
      return nextTryAt ? "It is in the queue, and goes out when it is due." : "It waits for an earlier step.";
    case "sending":
      return "The call to the provider is under way.";
    case "retrying":
      return `${reason} It will be tried again.`;
    case "failed":
      return attempts > 0 ? `It failed after ${count(attempts, "attempt")}. ${reason}` : `It failed. ${reason}`;
    case "unknown":
      return `${reason} It is never sent again blindly.${operation.paused ? " Its rule or mailer is paused, so the provider is not asked about it for now." : ""}`;
    case "skipped":
      return `It was withheld just before sending. ${reason}`;
    case "canceled":
      return `It was canceled. ${reason}`;
    case "accepted": {
      const [first] = events;
      if (copy > 0) return whoAsked(story, operation);
      if (eventId === null) return "Another system sent it, and its key was imported so that it is not sent again.";
      if (!first || !acceptedAt) return "The provider took it.";
      const repeats = events.reduce((sum, { duplicates }) => sum + 1 + duplicates, -1);
      return [
        `Because ${first.source} reported ${first.type}.`,
        `It went out ${duration(Math.max(0, Date.parse(acceptedAt) - Date.parse(first.receivedAt)))} later.`,
        repeats > 0 && `${count(repeats, "repeat")} sent nothing.`,
      ]
        .filter(Boolean)
        .join(" ");
    }
  }
}

/** The request for a copy is recorded on the copy before it. */
function whoAsked(story: Story, copy: Operation): string {
  const asked = story.about(story.copyBefore(copy)?.id, "action").find(({ action }) => action === "sendCopy");
  return asked ? `${asked.actor} asked for it: “${asked.reason}”` : "An operator asked for it.";
}

function ofEvent(story: Story, event: Event): Verdict[] {
  const verdict = (rule: string | null, rest: Pick<Verdict, "tone" | "icon" | "answer" | "why">): Verdict => ({
    ...rest,
    id: [event.id, rule].filter(Boolean).join("/"),
    at: event.receivedAt,
    subject: `${rule ? `${rule} for ` : ""}${event.type} of ${event.resource}`,
    feedback: [],
    events: [event],
    rule: rule ?? undefined,
  });

  const parked = story.about(event.id, "parked").map(({ reason }) =>
    verdict(null, {
      tone: "warn",
      icon: "clock",
      answer: "Not decided yet",
      why: `${sentence(reason)} It will be tried again.`,
    }),
  );
  const latest = new Map(
    [...story.about(event.id, "deadLetter"), ...story.about(event.id, "decision")]
      .sort((a, b) => a.at.localeCompare(b.at))
      .map((entry) => [entry.rule, entry]),
  );
  const decided = [...latest].flatMap(([rule, entry]) => {
    if (entry.kind === "deadLetter") {
      const why = `The rule kept failing, so it is a dead letter${entry.resolvedAt ? ", since dismissed" : ""}. ${sentence(entry.cause)}`;
      return verdict(rule, { tone: entry.resolvedAt ? "quiet" : "bad", icon: "alert", answer: "Not sent", why });
    }
    if (entry.operationIds.some((id) => story.operation(id))) return [];
    const shadow = entry.mode === "shadow" ? "The rule is in shadow mode. " : "";
    const why = `${shadow}It was ${entry.outcome === "duplicate" ? "a duplicate" : entry.outcome}: ${entry.reason.replace(/\.$/, "")}.`;
    const answer = entry.outcome !== "admitted" ? "Not sent" : shadow ? "Would have been sent" : "Admitted";
    return verdict(rule, { tone: "quiet", icon: "skip", answer, why });
  });
  if (parked.length + latest.size > 0) return [...parked, ...decided];
  const why = event.isFeedback ? "It reports on mail that was sent, and triggers no rule." : "No rule has decided it.";
  return [verdict(null, { tone: "quiet", icon: "reply", answer: "Recorded", why })];
}

/** The entries that are part of what led to a verdict. */
export function entriesBehind(story: Story, { operation, events }: Verdict): Entry[] {
  const ids = new Set([operation?.id, ...events.map(({ id }) => id)]);
  return story.entries.filter((entry) => ids.has(subjectOf(entry)));
}
