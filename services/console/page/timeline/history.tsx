import { Fragment, type ComponentChildren, type VNode } from "preact";
import type { RouteName } from "@oncepost/console/api/routes";
import type { Entry } from "@oncepost/console/api/timeline";
import { capital, count, duration, utc, words } from "../lib/format.js";
import { feedbackTone, STATE_TONES } from "../lib/tones.js";
import { Facts, Time, type Tone } from "../ui/content.js";
import { Copy } from "../ui/controls.js";
import { Icon, type IconName } from "../ui/icon.js";
import { subjectOf, type Story } from "./story.js";
import { sentence } from "./verdicts.js";

interface Line {
  tone: Tone;
  icon: IconName;
  title: string;
  /** What it happened to. */
  of?: string;
  note?: ComponentChildren;
  /** Shown when the line is opened. */
  facts?: Record<string, ComponentChildren>;
}

type Attempt = Extract<Entry, { kind: "attempt" }>;

const OUTCOMES: Record<NonNullable<Attempt["outcome"]>, [Tone, string]> = {
  accepted: ["good", "accepted"],
  retry: ["warn", "deferred"],
  fail: ["bad", "refused"],
  pause: ["warn", "paused the mailer"],
  unknown: ["doubt", "got no clear answer"],
};

const ACTIONS: Record<string, string> = {
  showMessage: "Message viewed",
  showPayload: "Payload viewed",
  sendCopy: "Second copy asked for",
  retry: "Retried",
  cancel: "Canceled",
  settle: "Settled",
  replay: "Replayed",
  dismissDeadLetter: "Dismissed",
} satisfies Partial<Record<RouteName, string>>;

export function History({ story, entries }: { story: Story; entries: Entry[] }): VNode {
  return (
    <ol class="history">
      {entries.map((entry, index) => {
        const before = entries[index - 1]?.at;
        const newDay = before?.slice(0, 10) !== entry.at.slice(0, 10);
        return (
          <Fragment key={`${entry.kind} ${entry.at} ${index}`}>
            {newDay && (
              <li class="day">
                {new Date(entry.at).toLocaleDateString("en", { dateStyle: "full", timeZone: "UTC" })} (UTC)
              </li>
            )}
            <Step at={entry.at} line={lineOf(story, entry)} gap={before && duration(between(before, entry.at))} />
          </Fragment>
        );
      })}
    </ol>
  );
}

const between = (from: string, to: string): number => Math.max(0, Date.parse(to) - Date.parse(from));

function Step({
  at,
  gap,
  line: { tone, icon, title, of, note, facts },
}: {
  at: string;
  gap?: string;
  line: Line;
}): VNode {
  const text = (
    <>
      <strong>{title}</strong> <span class="muted">{of}</span>
      {note && <p>{note}</p>}
    </>
  );
  return (
    <li class={`entry ${tone}`}>
      <time dateTime={at} title={utc(at)}>
        {utc(at).slice(11, 19)}
        {gap && <small>+{gap}</small>}
      </time>
      <span class="disc">
        <Icon name={icon} />
      </span>
      {facts ? (
        <details>
          <summary>{text}</summary>
          <Facts of={facts} />
        </details>
      ) : (
        <div>{text}</div>
      )}
    </li>
  );
}

function lineOf(story: Story, entry: Entry): Line {
  const event = story.event(subjectOf(entry));
  const operation = story.operation(subjectOf(entry));
  const of = operation && `${operation.rule} for ${operation.key}`;
  switch (entry.kind) {
    case "delivery":
      return {
        tone: entry.duplicate ? "quiet" : "busy",
        icon: entry.duplicate ? "copy" : "inbox",
        title: entry.duplicate ? "Duplicate delivery" : `Received from ${event?.source}`,
        of: event?.type,
        note: entry.duplicate
          ? "Already stored, so nothing more was done."
          : event?.late && "A newer event came first.",
        facts: {
          Event: event && <Copy text={event.providerId} />,
          Resource: event && <Copy text={event.resource} />,
          Happened: event && utc(event.occurredAt),
          Delivery: <Copy text={entry.deliveryId} />,
          "Verified by": entry.secret,
          Origin: entry.origin,
        },
      };
    case "parked": {
      const next = entry.retryAt && (
        <>
          {" "}
          Next try: <Time at={entry.retryAt} due />.
        </>
      );
      const note = (
        <>
          {sentence(entry.reason)}
          {next}
        </>
      );
      return { tone: "warn", icon: "clock", title: "Parked", of: `after ${count(entry.tries, "try", "tries")}`, note };
    }
    case "deadLetter":
      return { tone: "bad", icon: "alert", title: "Dead letter", of: entry.rule, note: sentence(entry.cause) };
    case "decision":
      return {
        tone: entry.outcome === "admitted" ? "busy" : "quiet",
        icon: "decide",
        title: capital(entry.outcome) + { live: "", shadow: " in shadow mode", replay: " on replay" }[entry.mode],
        of: [entry.rule, entry.key].filter(Boolean).join(" for "),
        note: sentence(entry.reason),
      };
    case "attempt":
      return { ...attemptLine(story, entry, operation?.createdAt ?? entry.at), of };
    case "state":
      return {
        tone: STATE_TONES[entry.state],
        icon: entry.state === "accepted" ? "check" : "skip",
        title: capital(entry.state),
        of,
        note: entry.reason && sentence(entry.reason),
      };
    case "feedback":
      return {
        tone: feedbackTone(entry.feedback),
        icon: "reply",
        title: capital(entry.feedback),
        of,
        note: entry.detail,
      };
    case "action":
      return {
        tone: "quiet",
        icon: "person",
        title: ACTIONS[entry.action] ?? words(entry.action),
        of: `by ${entry.actor}`,
        note: entry.reason && `“${entry.reason}”`,
      };
  }
}

/** Time spent waiting stands apart from time spent in the call. */
function attemptLine(story: Story, attempt: Attempt, admittedAt: string): Line {
  const all = story.about(attempt.operationId, "attempt");
  const index = all.indexOf(attempt);
  const waited = duration(between(all[index - 1]?.finishedAt ?? admittedAt, attempt.at));
  const took = attempt.finishedAt ? `took ${duration(between(attempt.at, attempt.finishedAt))}` : "began";
  const [tone, outcome] = attempt.outcome ? OUTCOMES[attempt.outcome] : (["busy", "under way"] as const);
  return {
    tone,
    icon: "send",
    title: `Attempt ${index + 1} ${outcome}`,
    note: [
      attempt.reason && sentence(attempt.reason),
      `Waited ${waited}, then the call ${took}.`,
      attempt.repeat && "Same bytes, same key.",
    ]
      .filter(Boolean)
      .join(" "),
    facts: {
      Provider: attempt.provider,
      Answer: attempt.answer && <pre>{attempt.answer}</pre>,
      "Idempotency key": <Copy text={attempt.idempotencyKey} />,
      Batch: attempt.batchSize > 1 && count(attempt.batchSize, "operation"),
    },
  };
}
