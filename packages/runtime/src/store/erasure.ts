import { eraseFromRequest, showRequest } from "@oncepost/core/effects/frozen";
import type { Mentions } from "@oncepost/core/effects/mentions";
import type { Queryable } from "./database.js";
import { matches } from "./pages.js";
import { unpark } from "./parked.js";
import { cancel } from "./repairs.js";
import { IN_DOUBT, isNeeded } from "./retention.js";
import { sql, type Sql } from "./sql.js";
import { addressedTo } from "./terms.js";

const REASON = "the person was erased";

/** Who is being erased, and where. */
export interface Person {
  /** Null for every tenant. */
  tenant: string | null;
  addressHash: string;
  mentions: Mentions;
}

/** Locks some of the operations that still name the person. Those that are being sent come last. */
export function lockOperationsOf(tx: Queryable, person: Person): Promise<{ id: string; sending: boolean }[]> {
  return tx.query(sql`
    select id, state = 'sending' as sending from oncepost.operations o
    where ${addressedTo(person.addressHash)} and ${matches(sql`tenant`, person.tenant)}
    order by sending, id limit 200 for update`);
}

/**
 * Cancels locked operations that are unsent, and takes their address and their mail away. Their ids and the address's
 * digest stay, for deduplication and suppression. Gives how many it canceled.
 */
export async function eraseOperations(tx: Queryable, ids: readonly string[]): Promise<number> {
  const canceled = await cancel(tx, ids, REASON);
  const rows = await tx.query<{ attemptIds: string[] }>(sql`
    update oncepost.operations set address = null, result = null where id = any(${ids}::uuid[])
    returning attempt_ids as "attemptIds"`);
  const attemptIds = rows.flatMap((row) => row.attemptIds);
  await eraseFromRequests(tx, sql`id = any(${attemptIds}::uuid[])`, (operationId) => ids.includes(operationId));
  return canceled.length;
}

/**
 * Takes messages out of frozen requests, and gives how many. Other bytes must never go out under a request's key, so
 * one that is still in doubt is dropped whole, and is left to feedback or an operator.
 */
export async function eraseFromRequests(
  tx: Queryable,
  where: Sql,
  goes: (operationId: string, message: string) => boolean,
): Promise<number> {
  type Row = { id: string; format: string; body: string; operationIds: string[]; inDoubt: boolean };
  const requests = await tx.query<Row>(sql`
    select id, format, body, operation_ids as "operationIds", ${IN_DOUBT} as "inDoubt"
    from oncepost.attempts a where body is not null and ${where} order by id for update`);
  let count = 0;
  for (const { id, operationIds, inDoubt, ...request } of requests) {
    const messages = showRequest(request);
    const going = messages.flatMap((one, at) => (one && goes(operationIds[at]!, JSON.stringify(one)) ? [at] : []));
    if (going.length === 0) continue;
    count += going.length;
    for (const at of going) request.body = eraseFromRequest(request, at);
    const emptied = going.length === messages.filter(Boolean).length;
    await tx.query(
      sql`update oncepost.attempts set body = ${inDoubt || emptied ? null : request.body} where id = ${id}`,
    );
    if (inDoubt) await abandonDoubt(tx, id, operationIds);
  }
  return count;
}

/** Also stops a dispatcher that has read the request already, since a repeat must take over the latest `check_at`. */
async function abandonDoubt(tx: Queryable, requestId: string, operationIds: readonly string[]): Promise<void> {
  await tx.query(sql`
    with doubtful as (
      update oncepost.operations set reason = 'may have been accepted, and is not repeated: its request was erased'
      where id = any(${operationIds}::uuid[]) and request_id = ${requestId} and state = 'unknown'
      returning attempt_ids[cardinality(attempt_ids)] as latest
    )
    update oncepost.attempts set check_at = null where id in (select latest from doubtful) and finished_at is not null`);
}

/**
 * Drops the payloads that mention the person, and gives how many. Such an event that is not decided yet never will be.
 * Where an unfinished operation for someone else needs the payload, it only loses the address.
 */
export async function erasePayloads(tx: Queryable, where: Sql, { mentions }: Person): Promise<number> {
  const suspect = (column: Sql): Sql => sql`encode(${column}, 'escape') ~* ${mentions.rough}`;
  type Row = { id: string; tenant: string; resource: string; payload: Buffer | null; original: Buffer | null };
  const suspects = await tx.query<Row>(sql`
    select id, tenant, resource, payload, original from oncepost.events
    where ${where} and (${suspect(sql`payload`)} or ${suspect(sql`original`)}) order by id for update`);
  const holds = (bytes: Buffer | null): boolean => bytes !== null && mentions.areIn(bytes.toString());
  const events = suspects.filter(({ payload }) => holds(payload));
  await abandonEvents(tx, events);
  for (const { id, payload, original } of suspects) {
    if (holds(payload)) {
      await tx.query(sql`
        update oncepost.events e
        set original = null, payload = case when ${isNeeded()} then ${Buffer.from(mentions.redact(payload!.toString()))}::bytea end
        where id = ${id}`);
    } else if (holds(original)) await tx.query(sql`update oncepost.events set original = null where id = ${id}`);
  }
  return events.length;
}

async function abandonEvents(tx: Queryable, events: { id: string; tenant: string; resource: string }[]): Promise<void> {
  if (events.length === 0) return;
  const ids = events.map(({ id }) => id);
  await tx.query(sql`
    with closed as (
      update oncepost.dead_letters set resolved_at = now() where event_id = any(${ids}::uuid[]) and resolved_at is null
      returning event_id, tenant, rule, record_id
    )
    insert into oncepost.decisions (event_id, tenant, rule, record_id, outcome, reason, mode, operation_ids)
    select *, 'skipped', ${REASON}, 'live', '{}' from (
      select * from closed
      union select event_id, tenant, rules[1], record_id from oncepost.parked where event_id = any(${ids}::uuid[])
    ) as undecided`);
  await unpark(tx, events);
}

/** Drops and closes the unreadable deliveries that mention the person, and gives how many. */
export async function eraseLetters(tx: Queryable, where: Sql, { mentions }: Person): Promise<number> {
  const suspects = await tx.query<{ id: string; body: Buffer }>(sql`
    select id, body from oncepost.dead_letters where ${where} and encode(body, 'escape') ~* ${mentions.rough}`);
  const ids = suspects.filter(({ body }) => mentions.areIn(body.toString())).map(({ id }) => id);
  await tx.query(sql`
    update oncepost.dead_letters set body = null, resolved_at = coalesce(resolved_at, now()) where id = any(${ids}::uuid[])`);
  return ids.length;
}

/** An operation whose identity holds the address cannot be checked before sending once it is redacted. */
export async function cancelNamedAfter(tx: Queryable, where: Sql, { mentions }: Person): Promise<number> {
  const identity = sql`concat_ws(' ', key, recipient)`;
  const suspects = await tx.query<{ id: string; text: string }>(sql`
    select id, ${identity} as text from oncepost.operations where ${where} and ${identity} ~* ${mentions.rough}`);
  const ids = suspects.filter(({ text }) => mentions.areIn(text)).map(({ id }) => id);
  return (await cancel(tx, ids, REASON)).length;
}

/** A suppression goes on working by its digest. */
export async function eraseFromSuppressions(tx: Queryable, where: Sql, { addressHash }: Person): Promise<number> {
  const rows = await tx.query(sql`
    update oncepost.suppressions set address = null where address_hash = ${addressHash} and address is not null and ${where}
    returning tenant`);
  return rows.length;
}
