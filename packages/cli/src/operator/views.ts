import type { Output } from "@oncepost/console/api/routes";
import type { Event, Operation } from "@oncepost/console/api/search";
import type { Entry } from "@oncepost/console/api/timeline";
import { heading, plain, table, when } from "./output.js";

export function operationsTable(operations: readonly Operation[]): string {
  return table(operations, {
    CREATED: (one) => when(one.createdAt),
    ID: (one) => one.id,
    TENANT: (one) => one.tenant,
    FACT: factOf,
    TO: (one) => one.address,
    STATE: (one) => one.state + (one.paused ? " (paused)" : ""),
    "NEXT TRY": (one) => when(one.nextTryAt),
    WHY: (one) => one.reason,
  });
}

export function eventsTable(events: readonly Event[]): string {
  return table(events, {
    RECEIVED: (one) => when(one.receivedAt),
    ID: (one) => one.id,
    TENANT: (one) => one.tenant,
    EVENT: (one) => `${one.type} ${one.providerId}`,
    DECIDED: ({ trouble, decisions }) =>
      trouble ??
      decisions.map(({ outcome, reason }) => (outcome === "skipped" ? `skipped: ${reason}` : outcome)).join("; "),
  });
}

function factOf({ rule, key, step, kind, copy }: Operation): string {
  return `${rule}${step && step !== kind ? `/${step}` : ""} ${key}${copy > 0 ? ` (copy ${copy + 1})` : ""}`;
}

export function timelineText({ events, operations, entries, suppressions, truncated }: Output<"timeline">): string {
  const names = new Map([
    ...events.map((one): [string, string] => [one.id, `${one.type} ${one.providerId}`]),
    ...operations.map((one): [string, string] => [one.id, factOf(one)]),
  ]);
  const subjectOf = (entry: Entry): string =>
    "operationId" in entry ? entry.operationId : "subjectId" in entry ? entry.subjectId : entry.eventId;
  const parts = [
    table(entries, {
      TIME: (entry) => when(entry.at),
      ABOUT: (entry) => names.get(subjectOf(entry)),
      WHAT: (entry) => describe(entry).filter(Boolean).join(": "),
    }),
    operations.length > 0 && `${heading("Operations")}\n${operationsTable(operations)}`,
    ...suppressions.map(({ address, cause, since, category }) =>
      plain(
        `${address ?? "The address"} is suppressed${category && ` for ${category}`} since ${when(since)}: ${cause}`,
      ),
    ),
    truncated && "Only the newest events and operations are shown.",
  ];
  return parts.filter(Boolean).join("\n\n");
}

function describe(entry: Entry): (string | null)[] {
  switch (entry.kind) {
    case "delivery":
      return [
        `received${entry.duplicate ? " again" : ""} by ${entry.origin}`,
        entry.secret && `verified with ${entry.secret}`,
      ];
    case "parked":
      return [`parked until ${when(entry.retryAt)}`, entry.reason];
    case "deadLetter":
      return [`dead letter of ${entry.rule}${entry.resolvedAt ? ", closed since" : ""}`, entry.cause];
    case "decision":
      return [
        [entry.outcome, entry.rule && `by ${entry.rule}`, entry.mode === "replay" && "in a replay"]
          .filter(Boolean)
          .join(" "),
        entry.reason,
      ];
    case "attempt":
      return [
        `${entry.repeat ? "repeat under the same key" : "attempt"} at ${entry.provider}`,
        entry.outcome ?? "in flight",
        entry.reason ?? entry.answer,
      ];
    case "state":
      return [entry.state, entry.reason];
    case "feedback":
      return [entry.feedback, entry.detail];
    case "action":
      return [`${entry.action} by ${entry.actor}`, entry.reason];
  }
}

export function messageText({ mail, call }: Output<"showMessage">, html: boolean): string {
  if (!mail) return plain(`${call!.method} ${call!.url}\n\n${call!.body ?? ""}`);
  const spell = ({ address, name }: typeof mail.from): string => (name ? `${name} <${address}>` : address);
  const headers = [
    ...Object.entries({ From: spell(mail.from), To: spell(mail.to), Subject: mail.subject, ...mail.headers }),
    ...mail.attachments.map(({ filename, bytes }) => ["Attachment", `${filename}, ${bytes} bytes`]),
  ];
  const body = html ? (mail.html ?? mail.text) : (mail.text ?? mail.html);
  return plain(`${headers.map((header) => header.join(": ")).join("\n")}\n\n${body ?? ""}`);
}
