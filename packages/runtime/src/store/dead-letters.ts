import type { Queryable } from "./database.js";
import { sql } from "./sql.js";
import { bytes, text, unnest, uuid } from "./unnest.js";

export interface DeadLetter {
  /** A digest, so that the same trouble twice is one dead letter. */
  id: string;
  tenant: string;
  source: string;
  cause: string;
  eventId?: string;
  rule?: string;
  recordId?: string | undefined;
  deliveryId?: string;
  body?: Buffer;
}

export async function insertDeadLetters(tx: Queryable, letters: readonly DeadLetter[]): Promise<void> {
  if (letters.length === 0) return;
  await tx.query(sql`
    insert into oncepost.dead_letters (id, tenant, source, event_id, rule, record_id, cause, delivery_id, body)
    select distinct on (id) id, tenant, source, event_id, rule, record_id, left(cause, 2000), delivery_id, body
    from ${unnest(letters, {
      id: uuid((l) => l.id),
      tenant: text((l) => l.tenant),
      source: text((l) => l.source),
      event_id: uuid((l) => l.eventId),
      rule: text((l) => l.rule),
      record_id: text((l) => l.recordId),
      cause: text((l) => l.cause),
      delivery_id: text((l) => l.deliveryId),
      body: bytes((l) => l.body),
    })}
    -- One that opens again counts as new, so that no earlier preview covers it.
    on conflict (id) do update set cause = excluded.cause, resolved_at = null,
      created_at = case when dead_letters.resolved_at is null then dead_letters.created_at else now() end
    where excluded.event_id is not null`);
}

/** Closes the dead letters of events that their rule has now decided. */
export async function resolveDeadLetters(
  tx: Queryable,
  decided: readonly { eventId: string; rule: string | null }[],
): Promise<void> {
  if (decided.length === 0) return;
  await tx.query(sql`
    update oncepost.dead_letters d set resolved_at = now()
    from ${unnest(decided, { event_id: uuid((d) => d.eventId), rule: text((d) => d.rule) })}
    where d.event_id = given.event_id and d.rule = given.rule and d.resolved_at is null`);
}
