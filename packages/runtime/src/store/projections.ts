import { groupBy } from "@oncepost/core/collections";
import { fold, FOLD_VERSION, merge, NO_FEEDBACK, type Projection } from "@oncepost/core/projections/fold";
import type { Queryable } from "./database.js";
import { FACT_COLUMNS, type StoredFact } from "./feedback.js";
import { sql, type Sql } from "./sql.js";
import { nth, text, unnest, uuid } from "./unnest.js";

/** Facts in one step of a rebuild. A step ends with a whole message, so it may have more. */
const PAGE_FACTS = 2000;

/** One message to one recipient, as one source's tenant tells of it. */
interface Key {
  ref: string;
  tenant: string;
  addressHash: string;
}

interface Folded extends Key {
  state: Projection;
}

const SAME_KEY = sql`p.ref = given.ref and p.tenant = given.tenant and p.address_hash = given.address_hash`;
const KEY_COLUMNS = {
  ref: text<Key>((p) => p.ref),
  tenant: text<Key>((p) => p.tenant),
  address_hash: uuid<Key>((p) => p.addressHash),
};

/** Folds facts that this transaction has inserted into their projections. */
export async function applyFacts(tx: Queryable, facts: readonly StoredFact[]): Promise<void> {
  const added = foldEach(facts);
  if (added.length === 0) return;
  const existing = await createOrLock(tx, added);
  if (existing.length === 0) return;
  const stored = await tx.query<{ version: number; state: Projection }>(sql`
    select p.version, p.state from ${unnest(existing, { ...KEY_COLUMNS, nth })} join oncepost.projections p on ${SAME_KEY}
    order by nth`);
  const current = existing.flatMap((one, index) => {
    const { version, state } = stored[index]!;
    return version === FOLD_VERSION ? [{ ...one, state: merge(state, one.state) }] : [];
  });
  const outdated = existing.filter((_, index) => stored[index]!.version !== FOLD_VERSION);
  await replace(tx, [...current, ...(await foldAfresh(tx, outdated))]);
}

/** The messages of one step of a walk through all the facts. `upTo` is null in the last. */
export interface Page {
  after: string;
  upTo: string | null;
}

export async function pageEnd(db: Queryable, after: string): Promise<string | null> {
  const [end] = await db.query<{ ref: string }>(sql`
    select ref from oncepost.feedback where ref > ${after} order by ref offset ${PAGE_FACTS} limit 1`);
  return end?.ref ?? null;
}

/**
 * Folds a page afresh, and replaces the projections that are missing, outdated or different. It locks a row before it
 * reads the row's facts, so a batch that adds facts meanwhile is either seen here, or merges them in afterwards.
 */
export async function rebuildPage(tx: Queryable, page: Page): Promise<{ facts: number; wrong: number }> {
  const { facts, wrong } = await compare(tx, page);
  await createOrLock(
    tx,
    wrong.map((key) => ({ ...key, state: NO_FEEDBACK })),
  );
  const fresh = await foldAfresh(tx, wrong);
  const founded = new Set(fresh.map(spell));
  const leftOver = wrong.filter((key) => !founded.has(spell(key)));
  await Promise.all([
    replace(tx, fresh),
    tx.query(sql`delete from oncepost.projections p using ${unnest(leftOver, KEY_COLUMNS)} where ${SAME_KEY}`),
  ]);
  return { facts, wrong: wrong.length };
}

async function compare(tx: Queryable, { after, upTo }: Page): Promise<{ facts: number; wrong: Key[] }> {
  const inPage = upTo === null ? sql`ref > ${after}` : sql`ref > ${after} and ref <= ${upTo}`;
  // One statement, so that both sides are of one moment.
  const [row] = await tx.query<{ facts: StoredFact[] | null; stored: (Folded & { version: number })[] | null }>(sql`
    select (select json_agg(f) from (select ${FACT_COLUMNS} from oncepost.feedback f where ${inPage}) as f) as facts,
      (select json_agg(p) from (
        select ref, tenant, address_hash as "addressHash", version, state from oncepost.projections where ${inPage}
      ) as p) as stored`);
  const stored = new Map(row!.stored?.map((one) => [spell(one), one]));
  const wrong = foldEach(row!.facts ?? []).filter((fresh) => {
    const kept = stored.get(spell(fresh));
    stored.delete(spell(fresh));
    return kept?.version !== FOLD_VERSION || canonical(kept.state) !== canonical(fresh.state);
  });
  return { facts: row!.facts?.length ?? 0, wrong: [...wrong, ...stored.values()] };
}

/** In the order of their keys, so that transactions lock them in one order. */
function foldEach(facts: readonly StoredFact[]): Folded[] {
  const named = facts.filter((fact) => keyOf(fact).ref !== "");
  return [...groupBy(named, (fact) => spell(keyOf(fact)))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, group]) => ({ ...keyOf(group[0]!), state: fold(group) }));
}

async function foldAfresh(tx: Queryable, keys: readonly Key[]): Promise<Folded[]> {
  if (keys.length === 0) return [];
  const facts = await tx.query<StoredFact>(sql`
    select ${FACT_COLUMNS} from ${unnest(keys, KEY_COLUMNS)} join oncepost.feedback f using (ref, tenant, address_hash)`);
  return foldEach(facts);
}

/** Stores those that are new. Gives the others, whose rows are now locked and unchanged. */
async function createOrLock(tx: Queryable, folded: readonly Folded[]): Promise<Folded[]> {
  if (folded.length === 0) return [];
  const [row] = await tx.query<{ created: string[] | null }>(sql`
    with created as (
      insert into oncepost.projections (ref, tenant, address_hash, version, state)
      select ref, tenant, address_hash, ${FOLD_VERSION}, state::jsonb from ${withStates(folded)}
      on conflict (ref, tenant, address_hash) do update set version = excluded.version where false
      returning ref, tenant, address_hash
    )
    select json_agg(address_hash || tenant || '/' || ref) as created from created`);
  const created = new Set(row!.created);
  return folded.filter((one) => !created.has(spell(one)));
}

async function replace(tx: Queryable, folded: readonly Folded[]): Promise<void> {
  if (folded.length === 0) return;
  await tx.query(sql`
    update oncepost.projections p set version = ${FOLD_VERSION}, state = given.state::jsonb
    from ${withStates(folded)} where ${SAME_KEY}`);
}

function withStates(folded: readonly Folded[]): Sql {
  return unnest(folded, { ...KEY_COLUMNS, state: text((p) => JSON.stringify(p.state)) });
}

function keyOf({ operationId, messageId, tenant, addressHash }: StoredFact): Key {
  return { ref: operationId ?? messageId ?? "", tenant, addressHash };
}

function spell({ ref, tenant, addressHash }: Key): string {
  return `${addressHash}${tenant}/${ref}`;
}

/** jsonb keeps fields in an order of its own. */
function canonical(state: Projection): string {
  return JSON.stringify(state, (_, value: unknown) =>
    value && typeof value === "object" ? Object.fromEntries(Object.entries(value).sort()) : value,
  );
}
