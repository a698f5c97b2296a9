import { showRequest } from "@oncepost/core/effects/frozen";
import { feedbackOf } from "@oncepost/runtime/store/feedback";
import { findEvents, viewEvents, type EventView } from "@oncepost/runtime/store/search-events";
import { findOperations, viewOperations, type OperationView } from "@oncepost/runtime/store/search-operations";
import { lookUp, type Named } from "@oncepost/runtime/store/terms";
import { happenings, readPayload, readRequest, relatives, suppressionsAround } from "@oncepost/runtime/store/timeline";
import type { Entry, timeline } from "../api/timeline.js";
import { found, Refusal, type Call, type Handlers, type Unsent } from "../handler.js";

/** The most events, and the most operations, that a term names in one timeline. Twice as many may be related. */
const MOST = 100;
const GONE = "It is no longer stored: it was purged after its retention, or erased.";

export const timelineHandlers: Handlers<typeof timeline> = {
  async timeline({ q }, call) {
    const { db, service, caller } = call;
    const named = await lookUp(db, call, q, MOST + 1);
    const { events, operations, truncated } = await gather(call, named);
    const operationIds = operations.map(({ id }) => id);
    const tenants = call.tenant === null ? [...service.tenants.all()].map(({ name }) => name) : [call.tenant];
    const [stored, feedback, suppressions] = await Promise.all([
      happenings(
        db,
        events.map(({ id }) => id),
        operationIds,
      ),
      feedbackEntries(call, operationIds),
      suppressionsAround(db, operationIds, { tenants, addressHash: named.addressHash }),
    ]);
    // Feedback has an entry of its own, in place of its first delivery.
    const heard = new Set(feedback.map((one) => one.kind === "feedback" && one.eventId));
    const rest = stored.filter((one) => one.kind !== "delivery" || one.duplicate || !heard.has(one.eventId));
    // A provider's answer may echo what was sent.
    const shown = rest.map((one) =>
      one.kind === "attempt" && caller.role === "viewer" ? { ...one, answer: null } : one,
    );
    const entries = [...shown, ...operations.flatMap(stateEntry), ...feedback].sort((a, b) => +a.at - +b.at);
    return { events, operations, entries, suppressions, truncated };
  },

  async showPayload({ id }, { db, tenant, note }) {
    const payload = found(await readPayload(db, tenant, id), "event");
    if (payload.bytes === null) throw new Refusal(410, GONE);
    note({ tenant: payload.tenant, subjects: [id], detail: { id } });
    return { text: payload.bytes.toString() };
  },

  async showMessage({ id, attemptId }, { db, tenant, note }) {
    const { body, format, index, tenant: owner } = found(await readRequest(db, tenant, id, attemptId), "sent message");
    const message = body === null ? null : showRequest({ format, body })[index];
    if (!message) throw new Refusal(410, GONE);
    note({ tenant: owner, subjects: [id], detail: { id } });
    if ("method" in message)
      return { mail: null, call: { method: message.method, url: message.url, body: message.body } };
    const { from, to, replyTo, subject, text, html, headers } = message;
    const attachments = message.attachments.map(({ base64, ...rest }) => ({
      ...rest,
      bytes: Buffer.byteLength(base64, "base64"),
    }));
    return { mail: { from, to, replyTo, subject, text, html, headers, attachments }, call: null };
  },
};

/** What the term names, and all else about the same records and facts. */
async function gather(
  call: Call,
  named: Named,
): Promise<{ events: EventView[]; operations: OperationView[]; truncated: boolean }> {
  const { db, tenant } = call;
  const [events, operations] = await Promise.all([
    findEvents(db, call, {}, { limit: MOST }, named),
    findOperations(db, call, {}, { limit: MOST }, named),
  ]);
  const more = await relatives(db, events.items, 2 * MOST);
  return {
    events: await viewEvents(db, tenant, [...events.items, ...more.eventIds]),
    operations: await viewOperations(db, tenant, [...operations.items, ...more.operationIds]),
    truncated:
      events.next !== null ||
      operations.next !== null ||
      Math.max(more.eventIds.length, more.operationIds.length) >= 2 * MOST,
  };
}

type Dated = Unsent<Entry> & { at: Date };

/** Where an operation stands, if it has a reason to give. An attempt's entry tells of a plain acceptance. */
function stateEntry({ id, state, reason, acceptedAt, updatedAt }: OperationView): Dated[] {
  return reason === null ? [] : [{ kind: "state", at: acceptedAt ?? updatedAt, operationId: id, state, reason }];
}

async function feedbackEntries({ db }: Call, operationIds: string[]): Promise<Dated[]> {
  return [...(await feedbackOf(db, operationIds))].flatMap(([operationId, { history }]) =>
    history.map(({ time, eventId, kind, bounce, category, origin, otherRecipient }): Dated => ({
      kind: "feedback",
      at: new Date(time),
      operationId,
      eventId,
      feedback: kind,
      detail: [bounce, category, otherRecipient && "about another recipient"].filter(Boolean).join(", ") || null,
      origin,
    })),
  );
}
