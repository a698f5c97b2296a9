import { addressHash, mailboxOf } from "@oncepost/core/effects/address";
import { digest, importedId, operationId } from "@oncepost/core/identity";
import type { Outcome, Ruling } from "@oncepost/core/rules/decide";
import type { Planned } from "@oncepost/core/rules/evaluate";
import type { Queryable } from "./database.js";
import { insertDeadLetters, resolveDeadLetters } from "./dead-letters.js";
import { writeOutbox, type OutboxRow } from "./outbox.js";
import { park } from "./parked.js";
import { enqueue, queueing } from "./queue.js";
import { sql } from "./sql.js";
import { byId, text, time, unnest, uuid } from "./unnest.js";

export type DecisionOutcome = "admitted" | "duplicate" | "skipped";

export interface Recorded {
  /** One for each ruling, in order. */
  outcomes: DecisionOutcome[];
  /** To relay once the transaction has committed. */
  outbox: OutboxRow | undefined;
}

/** An operation that a ruling calls for. */
export interface Intended {
  id: string;
  parentId: string | undefined;
  ruling: Ruling;
  key: string;
  planned: Planned;
}

export function intendedBy(installation: string, ruling: Ruling): Intended[] {
  const { verdict, event } = ruling;
  if (verdict.kind !== "admit") return [];
  const { key } = verdict;
  const intended: Intended[] = [];
  for (const planned of verdict.planned) {
    const { step, target } = planned;
    const identity = { tenant: event.tenant, rule: ruling.rule!, key, step: step.name, recipient: target.id, copy: 0 };
    const parent = step.after === undefined ? undefined : intended.find((one) => one.planned.step.name === step.after);
    intended.push({ id: operationId(installation, identity), parentId: parent?.id, ruling, key, planned });
  }
  return intended;
}

/** Stores all that came of deciding some events: operations, decisions, parkings, dead letters and the outbox row. */
export async function recordOutcome(tx: Queryable, installation: string, outcome: Outcome): Promise<Recorded> {
  const { rulings } = outcome;
  const intended = rulings.map((ruling) => (ruling.mode === "shadow" ? [] : intendedBy(installation, ruling)));
  const first = new Map<string, Intended>();
  for (const ofRuling of intended) for (const one of ofRuling) if (!first.has(one.id)) first.set(one.id, one);

  const replayed = rulings.filter(({ mode }) => mode === "replay");
  const [, admittedIds] = await Promise.all([
    park(tx, outcome.parked),
    admit(tx, installation, [...first.values()]),
    insertDeadLetters(
      tx,
      outcome.dead.map(({ event: { id, tenant, source }, ...letter }) => ({
        id: digest(id, letter.rule),
        tenant,
        source,
        eventId: id,
        ...letter,
      })),
    ),
    resolveDeadLetters(
      tx,
      replayed.map(({ event, rule }) => ({ eventId: event.id, rule })),
    ),
  ]);

  const outcomes = rulings.map(({ verdict, mode }, index): DecisionOutcome => {
    if (verdict.kind === "skip") return "skipped";
    const admits = intended[index]!.some((one) => admittedIds.has(one.id) && first.get(one.id) === one);
    return admits || mode === "shadow" ? "admitted" : "duplicate";
  });
  const admitted = [...first.values()].filter(({ id }) => admittedIds.has(id));
  const wakes = admitted.map(({ ruling: { event, rule }, planned }) => ({
    tenant: event.tenant,
    rule: rule!,
    step: planned.step.name,
    resource: event.resource,
  }));
  const [outbox] = await Promise.all([
    writeOutbox(tx, wakes),
    // Only a later statement sees a parent that was accepted while admission waited for its lock.
    enqueue(
      tx,
      admitted.flatMap(({ id, parentId }) => (parentId ? [id] : [])),
    ),
    insertDecisions(tx, rulings, outcomes, intended),
  ]);
  return { outcomes, outbox };
}

/**
 * Creates the operations that do not exist, revives those that were skipped, queues those that follow no other step,
 * and gives their ids. The others stay locked until the commit, so a dispatcher that skips one of them afterwards sees
 * these decisions. A fact that was imported as already sent gets none.
 */
async function admit(tx: Queryable, installation: string, intended: Intended[]): Promise<Set<string>> {
  if (intended.length === 0) return new Set();
  const [row] = await tx.query<{ ids: string | null }>(sql`
    with admitted as (
      insert into oncepost.operations (id, event_id, parent_id, tenant, rule, key, step, recipient, kind, record_id,
        address, address_hash, mailbox_hash, mailer, due_at, expires_at, timed_by, state)
      select id, event_id, parent_id, tenant, rule, key, step, recipient, kind, record_id,
        address, address_hash, mailbox_hash, mailer, greatest(due_at, now()), expires_at, timed_by, 'pending'
      from ${unnest(byId(intended), {
        id: uuid((o) => o.id),
        event_id: uuid((o) => o.ruling.event.id),
        parent_id: uuid((o) => o.parentId),
        tenant: text((o) => o.ruling.event.tenant),
        rule: text((o) => o.ruling.rule),
        key: text((o) => o.key),
        step: text((o) => o.planned.step.name),
        recipient: text((o) => o.planned.target.id),
        kind: text((o) => o.planned.step.kind),
        record_id: text((o) => o.ruling.verdict.recordId),
        address: text((o) => o.planned.target.address),
        address_hash: uuid(({ planned: { target } }) => target.address && addressHash(installation, target.address)),
        mailbox_hash: uuid(
          ({ planned: { step, target } }) =>
            step.cap && target.address && addressHash(installation, mailboxOf(target.address)),
        ),
        mailer: text((o) => o.planned.step.mailer),
        due_at: time((o) => o.planned.dueAt),
        expires_at: time((o) => o.planned.expiresAt),
        timed_by: uuid((o) => o.planned.timedBy),
        imported_id: uuid((o) => importedId(installation, o.ruling.event.tenant, o.ruling.rule!, o.key)),
      })}
      where (select true from oncepost.operations i where i.id = given.imported_id and i.event_id is null) is null
      on conflict (id) do update
      set state = 'pending', reason = null, failures = 0, admitted_at = now(), updated_at = now(),
        event_id = excluded.event_id, address = excluded.address, address_hash = excluded.address_hash,
        mailbox_hash = excluded.mailbox_hash, due_at = excluded.due_at, expires_at = excluded.expires_at, timed_by = excluded.timed_by
      where operations.state = 'skipped'
      returning id, parent_id, tenant, rule, step, due_at, state
    ), queued as (${queueing(sql`(select * from admitted where parent_id is null) as o`)})
    select string_agg(id::text, ',') as ids from admitted`);
  return new Set(row!.ids?.split(","));
}

const REASONS = { admitted: "the fact is new", duplicate: "the fact already has its operation" };

async function insertDecisions(
  tx: Queryable,
  rulings: Ruling[],
  outcomes: DecisionOutcome[],
  intended: Intended[][],
): Promise<void> {
  if (rulings.length === 0) return;
  const reasonOf = ({ verdict, mode }: Ruling, index: number): string => {
    if (verdict.kind === "skip") return verdict.reason;
    return mode === "shadow"
      ? "would send, but the rule is in shadow mode"
      : REASONS[outcomes[index] as keyof typeof REASONS];
  };
  await tx.query(sql`
    insert into oncepost.decisions (event_id, tenant, rule, outcome, reason, mode, record_id, key, operation_ids)
    select event_id, tenant, rule, outcome, left(reason, 2000), mode, record_id, key, string_to_array(operation_ids, ',')::uuid[]
    from ${unnest(rulings, {
      event_id: uuid((r) => r.event.id),
      tenant: text((r) => r.event.tenant),
      rule: text((r) => r.rule),
      outcome: text((_, index) => outcomes[index]),
      reason: text(reasonOf),
      mode: text((r) => r.mode),
      record_id: text((r) => r.verdict.recordId),
      key: text(({ verdict }) => (verdict.kind === "admit" ? verdict.key : null)),
      operation_ids: text((_, index) => intended[index]!.map(({ id }) => id).join(",")),
    })}`);
}
