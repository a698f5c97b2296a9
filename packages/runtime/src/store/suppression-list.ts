import type { Queryable } from "./database.js";
import { matches, newestFirst, toPage, type Page, type Paging } from "./pages.js";
import { sql } from "./sql.js";
import { text, unnest, uuid } from "./unnest.js";

/** A suppression that holds. */
export interface Suppressed {
  tenant: string;
  address: string | null;
  category: string;
  cause: string;
  since: Date;
}

export interface Addition {
  address: string;
  addressHash: string;
  category: string;
}

export interface Added {
  added: number;
  /** Suppressed already, and left as they were. */
  known: number;
  /** Suppressed again after a removal. */
  restored: number;
}

const COLUMNS = sql`tenant, address, category, cause, caused_at as since`;

export async function listSuppressions(
  db: Queryable,
  filter: { tenant: string | null; addressHash: string | undefined },
  { after, limit }: Paging,
): Promise<Page<Suppressed>> {
  const keyset = newestFirst(sql`caused_at`, sql`id`);
  const rows = await db.query<Suppressed>(sql`
    select ${COLUMNS}, ${keyset.cursor} as cursor from oncepost.suppressions
    where active and ${matches(sql`tenant`, filter.tenant)} and ${matches(sql`address_hash`, filter.addressHash)}
      and ${keyset.after(after)}
    ${keyset.order} limit ${limit + 1}`);
  return toPage(rows, limit);
}

/** In the order of the key, which no change moves. Erased people have no address to give. */
export async function exportSuppressions(
  db: Queryable,
  tenant: string,
  { after, limit }: Paging,
): Promise<Page<Suppressed>> {
  const [hash, category] = after?.split(/\/(.*)/s) ?? [];
  const rows = await db.query<Suppressed>(sql`
    select ${COLUMNS}, address_hash || '/' || category as cursor from oncepost.suppressions
    where tenant = ${tenant} and active and address is not null
      and ${after ? sql`(address_hash, category) > (${hash}::uuid, ${category})` : sql`true`}
    order by address_hash, category limit ${limit + 1}`);
  return toPage(rows, limit);
}

/** An operator's word, which outranks every earlier removal. The entries must be distinct. */
export async function addSuppressions(
  tx: Queryable,
  tenant: string,
  entries: readonly Addition[],
  { cause, preview = false }: { cause: string; preview?: boolean },
): Promise<Added> {
  const [counts] = await tx.query<Added>(sql`
    with wanted as (
      select given.*, s.active, s.caused_at
      from ${unnest(entries, {
        address: text((e) => e.address),
        address_hash: uuid((e) => e.addressHash),
        category: text((e) => e.category),
      })}
      left join lateral (
        select active, caused_at from oncepost.suppressions
        where address_hash = given.address_hash and tenant = ${tenant} and category = given.category limit 1
      ) as s on true
    ), written as (
      insert into oncepost.suppressions as s (tenant, address_hash, category, address, cause, caused_at)
      select ${tenant}, address_hash, category, address, ${cause}, now() from wanted
      where active is not true and not ${preview} order by address_hash
      on conflict (tenant, address_hash, category) do update
      set address = excluded.address, cause = excluded.cause, caused_at = greatest(now(), s.removed_at + interval '1 ms')
    )
    select count(*) filter (where caused_at is null) as added, count(*) filter (where active) as known,
      count(*) filter (where not active and caused_at is not null) as restored
    from wanted`);
  return counts!;
}

/**
 * Says whether it was suppressed. The removal is kept either way, against old feedback that is still on its way, and
 * counts even if the provider's clock runs ahead of ours.
 */
export async function removeSuppression(tx: Queryable, tenant: string, entry: Addition): Promise<boolean> {
  const { addressHash, category } = entry;
  const [row] = await tx.query<{ active: boolean | null }>(sql`
    insert into oncepost.suppressions as s (tenant, address_hash, category, removed_at)
    values (${tenant}, ${addressHash}, ${category}, now())
    on conflict (tenant, address_hash, category) do update set removed_at = greatest(now(), s.caused_at, s.removed_at)
    returning (
      select active from oncepost.suppressions where tenant = ${tenant} and address_hash = ${addressHash} and category = ${category}
    ) as active`);
  return row!.active === true;
}

/** Reading a large file can take longer than a transaction may otherwise stand idle. */
export async function allowForReading(tx: Queryable): Promise<void> {
  await tx.query(sql`set local idle_in_transaction_session_timeout = '60s'`);
}
