import { obtain } from "@oncepost/core/collections";
import type { Feedback } from "@oncepost/core/projections/feedback";
import { merge, NO_FEEDBACK, type Fact, type Projection } from "@oncepost/core/projections/fold";
import type { Origin } from "@oncepost/schemas/event";
import type { Queryable } from "./database.js";
import { sql } from "./sql.js";
import { int, text, time, unnest, uuid } from "./unnest.js";

/** Stands for the recipient where a provider names none. */
export const NOBODY = "00000000-0000-0000-0000-000000000000";

/** The most facts of one operation that a history shows. A message can be opened without end. */
const HISTORY = 500;

export interface StoredFact extends Fact, Omit<Feedback, "recipient"> {
  /** Whose source said it. Empty for a shared source. */
  tenant: string;
  addressHash: string;
}

/** The row `f` as a StoredFact. */
export const FACT_COLUMNS = sql`
  f.event_id as "eventId", f.nth, f.tenant, f.message_id as "messageId", f.operation_id as "operationId",
  f.address_hash as "addressHash", f.kind, f.bounce, f.category,
  round(extract(epoch from f.occurred_at) * 1000)::float8 as time`;

/** The fact or projection `f` is about the message of the operation `o`, by the word of a source that may say so. */
export const OF_MESSAGE = sql`
  f.ref = any(array[o.id::text collate "C", o.provider_id]) and f.tenant in (o.tenant, '') and o.kind = 'email'`;

/** A provider may also report on others who got the message, such as the owner of an archive copy. */
export const OF_RECIPIENT = sql`f.address_hash in (o.address_hash, ${NOBODY})`;

/** The stored projections of the operation `o`, for `mergeAll`. */
export const PROJECTIONS_COLUMN = sql`
  (select json_agg(f.state) from oncepost.projections f where ${OF_MESSAGE} and ${OF_RECIPIENT}) as projections`;

/** An operation's feedback may be kept under its own id and under its provider's. */
export function mergeAll(projections: readonly Projection[] | null): Projection {
  return projections?.reduce(merge) ?? NO_FEEDBACK;
}

/** The facts must be of events that this transaction has inserted, so that each is stored once. */
export async function insertFacts(tx: Queryable, facts: readonly StoredFact[]): Promise<void> {
  await tx.query(sql`
    insert into oncepost.feedback (event_id, nth, tenant, message_id, operation_id, address_hash, kind, bounce, category,
      occurred_at)
    select event_id, place, tenant, message_id, operation_id, address_hash, kind, bounce, category, occurred_at
    from ${unnest(facts, {
      event_id: uuid((f) => f.eventId),
      place: int((f) => f.nth),
      tenant: text((f) => f.tenant),
      message_id: text((f) => f.messageId),
      operation_id: uuid((f) => f.operationId),
      address_hash: uuid((f) => f.addressHash),
      kind: text((f) => f.kind),
      bounce: text((f) => f.bounce),
      category: text((f) => f.category),
      occurred_at: time((f) => f.time),
    })}`);
}

/** One fact in the history of a message. */
export interface Heard extends StoredFact {
  source: string;
  /** The provider's own word for it. */
  type: string;
  origin: Origin;
  receivedAt: Date;
  /** It is about someone else who got the message, so the projection leaves it out. */
  otherRecipient: boolean;
}

export interface MailFeedback {
  /** By the provider's time. Beyond 500, the latest opens and clicks are left out. */
  history: Heard[];
  projection: Projection;
}

/** The feedback of those of the operations that have any, by operation id. */
export async function feedbackOf(db: Queryable, operationIds: readonly string[]): Promise<Map<string, MailFeedback>> {
  const [heard, folded] = await Promise.all([
    db.query<Heard & { id: string }>(sql`
      select o.id, ${FACT_COLUMNS}, e.source, e.type, e.origin, e.received_at as "receivedAt",
        not ${OF_RECIPIENT} as "otherRecipient"
      from oncepost.operations o, lateral (
        select * from oncepost.feedback f where ${OF_MESSAGE}
        order by f.kind in ('opened', 'clicked'), f.occurred_at limit ${HISTORY}
      ) as f
      join oncepost.events e on e.id = f.event_id
      where o.id = any(${operationIds}::uuid[])
      order by f.occurred_at, f.event_id, f.nth`),
    db.query<{ id: string; projections: Projection[] | null }>(sql`
      select o.id, ${PROJECTIONS_COLUMN} from oncepost.operations o where o.id = any(${operationIds}::uuid[])`),
  ]);
  const projections = new Map(folded.map(({ id, projections }) => [id, mergeAll(projections)]));
  const feedback = new Map<string, MailFeedback>();
  for (const { id, ...fact } of heard) {
    obtain(feedback, id, () => ({ history: [], projection: projections.get(id) ?? NO_FEEDBACK })).history.push(fact);
  }
  return feedback;
}
