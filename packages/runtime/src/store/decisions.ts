import { addressHash, mailboxOf } from "@oncepost/core/effects/address";
import { digest, importedId, operationId } from "@oncepost/core/identity";
import type { Outcome, Ruling } from "@oncepost/core/rules/decide";
import type { Planned } from "@oncepost/core/rules/evaluate";
import type { Queryable } from "./database.js";
import { insertDeadLetters, resolveDeadLetters } from "./dead-letters.js";
import { wakesFor, writingOutbox, type OutboxRow, type Wakes } from "./outbox.js";
import { park } from "./parked.js";
import { enqueue, queueing } from "./queue.js";
import { sql, type Sql } from "./sql.js";
import { byId, text, time, unnest, uuid } from "./unnest.js";

export type DecisionOutcome = "admitted" | "duplicate" | "skipped";

export interface Recorded {
  /** One for each ruling, in order. */
  outcomes: DecisionOutcome[];
  /** To relay once the transaction has committed. */
  outbox: (OutboxRow & Wakes) | undefined;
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
  let parent: Intended | undefined;
  for (const planned of verdict.planned) {
    const { step, target } = planned;
    const identity = { tenant: event.tenant, rule: ruling.rule!, key, step: step.name, recipient: target.id, copy: 0 };
    if (parent?.planned.step.name !== step.after) parent = intended.find((one) => one.planned.step.name === step.after);
    intended.push({ id: operationId(installation, identity), parentId: parent?.id, ruling, key, planned });
  }
  return intended;
}

/**
 * Stores all that came of deciding some events: operations, decisions, parkings, dead letters and the outbox row.
 * Starts all its statements at once.
 */
export async function recordOutcome(tx: Queryable, installation: string, outcome: Outcome): Promise<Recorded> {
  const replayed = outcome.rulings.filter(({ mode }) => mode === "replay");
  const [, recorded] = await Promise.all([
    park(tx, outcome.parked),
    recordRulings(tx, installation, outcome.rulings),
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
  return recorded;
}

async function recordRulings(tx: Queryable, installation: string, rulings: Ruling[]): Promise<Recorded> {
  if (rulings.length === 0) return { outcomes: [], outbox: undefined };
  const intended = rulings.map((ruling) => (ruling.mode === "shadow" ? [] : intendedBy(installation, ruling)));
  const first = new Map<string, Intended>();
  for (const ofRuling of intended) for (const one of ofRuling) if (!first.has(one.id)) first.set(one.id, one);
  const wanted = byId([...first.values()]);
  const wakes = wakesFor(
    wanted.map(({ ruling: { event, rule }, planned }) => ({
      tenant: event.tenant,
      rule: rule!,
      step: planned.step.name,
      resource: event.resource,
    })),
  );
  const children = wanted.flatMap(({ id, parentId }) => (parentId ? [id] : []));
  const [[row]] = await Promise.all([
    tx.query<{ outcomes: DecisionOutcome[]; outboxId: number | null }>(sql`
      with admitted as (${admitting(installation, wanted)}),
        queued as (${queueing(sql`(select * from admitted where parent_id is null) as o`)}),
        decided as (${deciding(rulings, intended)}),
        written as (${writingOutbox(wakes, sql`exists (select from admitted)`)})
      select to_json(array(select outcome from decided order by id)) as outcomes, (select id from written) as "outboxId"`),
    // A statement of its own, to see a parent that was accepted while admission waited for its lock.
    enqueue(tx, children, sql`o.admitted_at = now()`),
  ]);
  const { outcomes, outboxId } = row!;
  return { outcomes, outbox: outboxId === null ? undefined : { id: outboxId, ...wakes } };
}

/**
 * Creates the operations that do not exist, revives those that were skipped, and returns both. The others stay locked
 * until the commit, so a dispatcher that skips one of them afterwards sees these decisions. A fact that was imported as
 * already sent gets none.
 */
function admitting(installation: string, intended: Intended[]): Sql {
  return sql`
    insert into oncepost.operations (id, event_id, parent_id, tenant, rule, key, step, recipient, kind, record_id,
      address, address_hash, mailbox_hash, mailer, due_at, expires_at, timed_by, state)
    select id, event_id, parent_id, tenant, rule, key, step, recipient, kind, record_id,
      address, address_hash, mailbox_hash, mailer, greatest(due_at, now()), expires_at, timed_by, 'pending'
    from ${unnest(intended, {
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
    returning id, event_id, parent_id, tenant, rule, step, due_at, state`;
}

/** An admission is a duplicate unless one of its operations is among those `admitted`. */
function deciding(rulings: Ruling[], intended: Intended[][]): Sql {
  const given = unnest(rulings, {
    event_id: uuid((r) => r.event.id),
    tenant: text((r) => r.event.tenant),
    rule: text((r) => r.rule),
    skipped_as: text(({ verdict }) => (verdict.kind === "skip" ? verdict.reason : null)),
    mode: text((r) => r.mode),
    record_id: text((r) => r.verdict.recordId),
    key: text(({ verdict }) => (verdict.kind === "admit" ? verdict.key : null)),
    operation_ids: text((_, index) => intended[index]!.map(({ id }) => id).join(",")),
  });
  return sql`
    insert into oncepost.decisions (event_id, tenant, rule, outcome, reason, mode, record_id, key, operation_ids)
    select event_id, tenant, rule, outcome, case
        when outcome = 'skipped' then left(skipped_as, 2000)
        when outcome = 'duplicate' then 'the fact already has its operation'
        when mode = 'shadow' then 'would send, but the rule is in shadow mode'
        else 'the fact is new'
      end, mode, record_id, key, string_to_array(operation_ids, ',')::uuid[]
    from (
      select *, case
          when skipped_as is not null then 'skipped'
          when mode = 'shadow' or (event_id, rule) in (select event_id, rule from admitted) then 'admitted'
          else 'duplicate'
        end as outcome
      from ${given} offset 0
    ) as judged
    returning id, outcome`;
}
