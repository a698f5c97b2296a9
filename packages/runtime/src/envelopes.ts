import { digest, eventId } from "@oncepost/core/identity";
import { OWN_SOURCE, type Feedback } from "@oncepost/core/projections/feedback";
import { MAX_ID_BYTES, sha256 } from "@oncepost/core/sources/read";
import type { Delivery, Reading, Source, SourceEvent, Unreadable } from "@oncepost/core/sources/source";
import { NO_TENANT } from "@oncepost/core/tenant";
import { envelopes, type Envelope, type EnvelopeFeedback, type Origin } from "@oncepost/schemas/event";

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** How a delivery came. */
export interface Arrival {
  /** The tenant. On a shared source, a function that gives each business event's, if there is one. */
  tenant: string | ((event: SourceEvent) => string | undefined);
  /** The source's name in the config. */
  source: string;
  deliveryId: string;
  origin: Origin;
  /** The name of the secret that verified it. */
  secret?: string;
  trace?: string;
}

/** Turns a verified or fetched body into what is published. It never throws: unreadable bytes are marked so. */
export function readEnvelopes(
  source: Source,
  content: Pick<Delivery, "body"> & Partial<Delivery>,
  arrival: Arrival,
): Envelope[] {
  const delivery = { method: "POST", url: "/", headers: {}, receivedAt: Date.now(), ...content };
  return toEnvelopes(source.read(delivery), arrival, delivery.receivedAt);
}

export function toEnvelopes({ events, original }: Reading, arrival: Arrival, receivedAt: number): Envelope[] {
  const owner = arrival.tenant;
  const shared = typeof owner !== "string";
  const all = events.map((event) => {
    if ("cause" in event) return deadLetter(event, shared ? NO_TENANT : owner, arrival, receivedAt);
    const tenant = shared ? (event.feedback ? NO_TENANT : owner(event)) : owner;
    if (tenant === undefined) return deadLetter(disowned(event), NO_TENANT, arrival, receivedAt);
    return envelope(event, tenant, arrival, receivedAt);
  });
  const first = all.find(({ unreadable }) => unreadable === null);
  // One tenant's event must not carry another's.
  if (first && original && all.every(({ tenant }) => tenant === first.tenant)) first.original = original;
  return all;
}

/** Feedback that came by no webhook. `id` tells it from all other such feedback of the tenant. */
export function ownFeedback(tenant: string, origin: Origin, id: string, feedback: Feedback): Envelope {
  const { kind, messageId, operationId, time } = feedback;
  const payload = Buffer.from(JSON.stringify({ type: kind, data: { ...feedback, recipient: undefined } }));
  const absent = { version: undefined, fingerprint: undefined, accounts: [] };
  const event = {
    ...absent,
    id,
    type: kind,
    resource: messageId ?? operationId ?? id,
    time,
    payload,
    feedback: [feedback],
  };
  return envelope(event, tenant, { tenant, source: OWN_SOURCE, deliveryId: id, origin }, Date.now());
}

/** Keyed by resource, which is the unit of ordering. */
export function toMessage(envelope: Envelope): { key: string; value: Buffer } {
  return { key: `${envelope.tenant}/${envelope.resource}`, value: envelopes.encode(envelope) };
}

function envelope(event: SourceEvent, tenant: string, arrival: Arrival, receivedAt: number): Envelope {
  const { source } = arrival;
  // On a shared source, signed content counts once for all tenants, whatever account its headers claim.
  const scope = typeof arrival.tenant === "string" ? tenant : NO_TENANT;
  return {
    tenant,
    source,
    id: eventId(tenant, source, event.id),
    providerId: storable(event.id),
    fingerprint: event.fingerprint === undefined ? null : digest("fingerprint", scope, source, event.fingerprint),
    type: storable(event.type),
    resource: storable(event.resource),
    version: storableOrNull(event.version),
    occurredAt: event.time ?? receivedAt,
    receivedAt,
    deliveryId: arrival.deliveryId,
    secret: storableOrNull(arrival.secret),
    origin: arrival.origin,
    payload: event.payload,
    original: null,
    unreadable: null,
    trace: arrival.trace ?? null,
    feedback: event.feedback?.map(storableFeedback) ?? null,
  };
}

/** Its id comes from its bytes, so that the provider's repeats make one dead letter. */
function deadLetter({ cause, payload }: Unreadable, tenant: string, arrival: Arrival, receivedAt: number): Envelope {
  const id = `unreadable:${sha256(payload)}`;
  const absent = { time: undefined, version: undefined, fingerprint: undefined, feedback: undefined, accounts: [] };
  const event = { ...absent, id, type: "unreadable", resource: id, payload };
  return { ...envelope(event, tenant, arrival, receivedAt), unreadable: storable(cause) };
}

function disowned({ accounts, payload }: SourceEvent): Unreadable {
  return { cause: accounts.length > 0 ? "no tenant has the event's account" : "the event names no account", payload };
}

function storableFeedback(feedback: Feedback): EnvelopeFeedback {
  return {
    ...feedback,
    messageId: storableOrNull(feedback.messageId),
    // Other senders on the account may have a tag of the same name.
    operationId: UUID.test(feedback.operationId ?? "") ? feedback.operationId!.toLowerCase() : null,
    recipient: storableOrNull(feedback.recipient),
    category: storableOrNull(feedback.category),
  };
}

/**
 * Text that Avro and Postgres can hold and index, and that stays distinct. NUL, a lone surrogate and U+FFFD become
 * U+FFFD and four hex digits, and what is too long ends in a digest of the whole.
 */
export function storable(text: string): string {
  const escaped = text.replace(
    /[\0\uFFFD\p{Surrogate}]/gu,
    (found) => `\uFFFD${found.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  if (Buffer.byteLength(escaped) <= MAX_ID_BYTES) return escaped;
  return `${escaped.slice(0, 200).replace(/\p{Surrogate}$/u, "")}…${digest(text)}`;
}

function storableOrNull(text: string | null | undefined): string | null {
  return text == null ? null : storable(text);
}
