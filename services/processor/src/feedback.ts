import { addressHash } from "@oncepost/core/effects/address";
import { suppressionBy, type Feedback } from "@oncepost/core/projections/feedback";
import { fresh, rulesListeningTo } from "@oncepost/core/rules/decide";
import type { StoredEvent } from "@oncepost/core/rules/event";
import { NO_TENANT } from "@oncepost/core/tenant";
import type { Queryable } from "@oncepost/runtime/store/database";
import { insertFacts, NOBODY, type StoredFact } from "@oncepost/runtime/store/feedback";
import {
  adoptEvents,
  dueUnmatched,
  forgetUnmatched,
  matchFeedback,
  type Match,
} from "@oncepost/runtime/store/matching";
import { accept, type Acceptance } from "@oncepost/runtime/store/operations";
import { park } from "@oncepost/runtime/store/parked";
import { applyFacts } from "@oncepost/runtime/store/projections";
import { suppress, type SuppressionCause } from "@oncepost/runtime/store/suppressions";
import type { Envelope } from "@oncepost/schemas/event";
import type { Processor } from "./context.js";

const POLL_MS = 5000;
/** A send's reply is seldom far behind its feedback, so for a while after any feedback the loop looks more often. */
const ALERT_POLL_MS = 500;
const ALERT_MS = 10_000;
const MOST_UNMATCHED = 1000;

type Told = StoredFact & Pick<Feedback, "recipient">;

export interface Followed {
  /** Events that now wait for a rule that opts in to feedback. */
  triggers: number;
}

/** Stores and folds the feedback of events that this transaction has inserted, with a fixed number of statements. */
export async function applyFeedback(
  processor: Processor,
  tx: Queryable,
  events: readonly (Envelope & StoredEvent)[],
): Promise<Followed> {
  const facts = events.flatMap((event) => factsOf(processor.installation, event));
  if (facts.length === 0) return { triggers: 0 };
  processor.expectLateMatches();
  const stopping = new Set(facts.filter(suppressionBy).map(({ eventId }) => eventId));
  const wanted = (event: StoredEvent): boolean =>
    event.tenant === NO_TENANT || stopping.has(event.id) || isListenedTo(processor, event);
  const [, matches] = await Promise.all([
    insertFacts(tx, facts),
    matchFeedback(
      tx,
      events.map((event) => ({ id: event.id, wanted: wanted(event) })),
    ),
    applyFacts(tx, facts),
  ]);
  return follow(processor, tx, events, matches, facts.flatMap(ownSuppression));
}

/**
 * Looks again at feedback that came before the reply that gave its operation the provider's id. Gives the function to
 * call when feedback comes.
 */
export function matchLateFeedback(processor: Processor): () => void {
  let alertUntil = 0;
  const loop = processor.service.loop("match late feedback", async () => {
    const { due, triggers } = await processor.db.transaction(
      async (tx) => {
        const events = await dueUnmatched(tx, MOST_UNMATCHED);
        if (events.length === 0) return { due: 0, triggers: 0 };
        const matches = await matchFeedback(
          tx,
          events.map(({ id }) => ({ id, wanted: true })),
        );
        await forgetUnmatched(
          tx,
          matches.map(({ eventId }) => eventId),
        );
        return { due: events.length, ...(await follow(processor, tx, events, matches, [])) };
      },
      { byKey: true },
    );
    if (triggers > 0) processor.wakeParked();
    if (due === MOST_UNMATCHED) return 0;
    return Date.now() < alertUntil ? ALERT_POLL_MS : POLL_MS;
  });
  return () => {
    if (Date.now() >= alertUntil) loop.wake();
    alertUntil = Date.now() + ALERT_MS;
  };
}

/** All that needs to know a fact's operation. It is the same whether the match came at once or late. */
async function follow(
  processor: Processor,
  tx: Queryable,
  events: readonly StoredEvent[],
  matches: readonly Match[],
  suppressions: readonly SuppressionCause[],
): Promise<Followed> {
  const owners = new Map(matches.map(({ eventId, mail }) => [eventId, mail.tenant]));
  const matched = events.filter(({ id }) => owners.has(id));
  const withOwner = (event: StoredEvent): StoredEvent => ({ ...event, tenant: owners.get(event.id)! });
  const triggers = matched.filter((event) => isListenedTo(processor, event)).map(withOwner);
  await Promise.all([
    accept(tx, acceptances(matches)),
    suppress(tx, [...suppressions, ...matches.flatMap(matchedSuppression)]),
    adoptEvents(tx, matched.filter(({ tenant }) => tenant === NO_TENANT).map(withOwner)),
    // Rules are asked outside any transaction, which the line of parked events sees to.
    park(
      tx,
      triggers.map((event) => ({ ...fresh(event), reason: "its rules have yet to be asked", retryInMs: undefined })),
    ),
  ]);
  return { triggers: triggers.length };
}

function factsOf(installation: string, { id, tenant, feedback }: Envelope): Told[] {
  return (feedback as Feedback[]).map((one, nth) => ({
    ...one,
    eventId: id,
    nth,
    tenant,
    time: Math.round(one.time),
    addressHash: one.recipient ? addressHash(installation, one.recipient) : NOBODY,
  }));
}

function isListenedTo({ config }: Processor, event: StoredEvent): boolean {
  return rulesListeningTo(config, event).length > 0;
}

/** Any word of a message proves that the provider took it. */
function acceptances(matches: readonly Match[]): Acceptance[] {
  const proofs = new Map<string, Acceptance>();
  for (const { mail, messageId } of matches) {
    if (mail.settled || proofs.get(mail.id)?.providerId) continue;
    proofs.set(mail.id, { id: mail.id, providerId: messageId, reason: "feedback shows that it went out" });
  }
  return [...proofs.values()];
}

/** A tenant's own source that names the address needs no operation: a bad address is bad whoever wrote to it. */
function standsAlone({ tenant, addressHash }: StoredFact): boolean {
  return tenant !== NO_TENANT && addressHash !== NOBODY;
}

function ownSuppression(fact: Told): SuppressionCause[] {
  const stop = suppressionBy(fact);
  if (!stop || !standsAlone(fact)) return [];
  return [{ ...stop, tenant: fact.tenant, addressHash: fact.addressHash, address: fact.recipient, at: fact.time }];
}

function matchedSuppression({ mail, ...fact }: Match): SuppressionCause[] {
  const stop = suppressionBy(fact);
  const hash = fact.addressHash === NOBODY ? mail.addressHash : fact.addressHash;
  if (!stop || standsAlone(fact) || hash === null) return [];
  const address = hash === mail.addressHash ? mail.address : null;
  return [{ ...stop, tenant: mail.tenant, addressHash: hash, address, at: fact.time }];
}
