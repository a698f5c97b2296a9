import { importedId } from "@oncepost/core/identity";
import type { Queryable } from "./database.js";
import { cancel } from "./repairs.js";
import { sql } from "./sql.js";
import { decisionsAbout } from "./terms.js";
import { text, unnest, uuid } from "./unnest.js";

const REASON = "imported as already sent";

export interface KeyImport {
  installation: string;
  tenant: string;
  rule: string;
  keys: readonly string[];
  preview: boolean;
}

/** Stores one accepted operation with no event for each key, and cancels what was about to be sent for those facts. */
export async function importKeys(
  tx: Queryable,
  { installation, tenant, rule, keys, preview }: KeyImport,
): Promise<{ imported: number; known: number; seen: number; canceled: number }> {
  const distinct = [...new Set(keys)];
  const given = unnest(distinct, {
    id: uuid((key) => importedId(installation, tenant, rule, key)),
    key: text((key) => key),
  });
  const ofFact = sql`tenant = ${tenant} and rule = ${rule} and key = wanted.key`;
  // A key is mostly its record's id, or else has an index of its own.
  const [found] = await tx.query<{ known: number; seen: number; unsent: string[] }>(sql`
    with wanted as (select * from ${given}), decided as (
      select d.key, d.operation_ids from wanted, lateral ${decisionsAbout(sql`wanted.key`, sql`wanted.key`, ofFact)} as d
    )
    select (select count(*) from oncepost.operations where id = any(array(select id from wanted))) as known,
      (select count(distinct key) from decided) as seen,
      array(
        select id from oncepost.operations where id = any(array(select unnest(operation_ids) from decided))
          and state in ('pending', 'retrying', 'failed')
      ) as unsent`);
  const { known, seen, unsent } = found!;
  const counts = { imported: distinct.length - known, known, seen };
  if (preview) return { ...counts, canceled: unsent.length };
  await tx.query(sql`
    insert into oncepost.operations (id, tenant, rule, key, step, recipient, kind, state, reason, due_at, accepted_at)
    select id, ${tenant}, ${rule}, key, '', '', 'email', 'accepted', ${REASON}, now(), now() from ${given} order by id
    on conflict do nothing`);
  return { ...counts, canceled: (await cancel(tx, unsent, `its key was ${REASON}`)).length };
}
