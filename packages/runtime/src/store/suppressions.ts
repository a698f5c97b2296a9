import type { Queryable } from "./database.js";
import { sql } from "./sql.js";
import { text, time, unnest, uuid } from "./unnest.js";

export interface SuppressionCause {
  tenant: string;
  addressHash: string;
  address: string | null;
  /** Empty for all mail, `*` for every optional category, else one category. */
  category: string;
  cause: string;
  /** Unix milliseconds, by the provider's clock where it is the provider's word. */
  at: number;
}

/** Keeps the newest cause of each address, so that the order of arrival does not matter. */
export async function suppress(tx: Queryable, causes: readonly SuppressionCause[]): Promise<void> {
  if (causes.length === 0) return;
  await tx.query(sql`
    insert into oncepost.suppressions (tenant, address_hash, category, address, cause, caused_at)
    select distinct on (tenant, address_hash, category) tenant, address_hash, category, address, cause, caused_at
    from ${unnest(causes, {
      tenant: text((c) => c.tenant),
      address_hash: uuid((c) => c.addressHash),
      category: text((c) => c.category),
      address: text((c) => c.address),
      cause: text((c) => c.cause),
      caused_at: time((c) => c.at),
    })}
    order by tenant, address_hash, category, caused_at desc, cause desc
    on conflict (tenant, address_hash, category) do update set cause = excluded.cause, caused_at = excluded.caused_at,
      -- A row that only a removal made has no address yet. One whose address was erased keeps none.
      address = case when suppressions.caused_at is null then excluded.address else suppressions.address end
    where suppressions.caused_at is null or (excluded.caused_at, excluded.cause) > (suppressions.caused_at, suppressions.cause)`);
}

/** Suppresses all mail to an operation's address. */
export async function suppressRecipient(db: Queryable, operationId: string, cause: string): Promise<void> {
  const recipients = await db.query<Pick<SuppressionCause, "tenant" | "address" | "addressHash">>(sql`
    select tenant, address, address_hash as "addressHash" from oncepost.operations
    where id = ${operationId} and address_hash is not null`);
  await suppress(
    db,
    recipients.map((recipient) => ({ ...recipient, category: "", cause, at: Date.now() })),
  );
}
