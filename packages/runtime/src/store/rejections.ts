import type { Rejection, RejectionSample } from "@oncepost/schemas/rejection";
import type { Queryable } from "./database.js";
import { matches } from "./pages.js";
import { jsonb, sql } from "./sql.js";

const SAMPLES = 5;

/** Adds each record to its minute, once however often it comes. */
export async function insertRejections(tx: Queryable, rejections: readonly Rejection[]): Promise<void> {
  const statements = rejections.map(
    ({ id, tenant, source, cause, at, count, samples }) => sql`
      insert into oncepost.rejections as r (tenant, source, cause, minute, count, last_at, samples, ids)
      values (${tenant}, ${source}, ${cause}, date_trunc('minute', ${new Date(at)}::timestamptz), ${count}, ${new Date(at)},
        ${jsonb(samples)}, array[${id}::uuid])
      on conflict (tenant, source, cause, minute) do update
      set count = r.count + excluded.count, last_at = greatest(r.last_at, excluded.last_at), ids = r.ids || excluded.ids,
        samples = case when jsonb_array_length(r.samples) < ${SAMPLES} then r.samples || excluded.samples else r.samples end
      where not r.ids && excluded.ids`,
  );
  await Promise.all(statements.map((statement) => tx.query(statement)));
}

export interface RejectionGroup extends Pick<Rejection, "tenant" | "source" | "cause" | "count"> {
  lastAt: Date;
  samples: RejectionSample[];
}

export function listRejections(db: Queryable, tenant: string | null, since: Date): Promise<RejectionGroup[]> {
  return db.query(sql`
    select g.*, (
      select coalesce(jsonb_agg(sample), '[]') from (
        select sample from (
          select samples from oncepost.rejections r
          where (r.tenant, r.source, r.cause) = (g.tenant, g.source, g.cause) and samples <> '[]'
          order by minute desc limit ${SAMPLES}
        ) as recent, jsonb_array_elements(samples) as sample
        order by sample -> 'at' desc limit ${SAMPLES}
      ) as newest
    ) as samples
    from (
      select tenant, source, cause, sum(count)::bigint as count, max(last_at) as "lastAt" from oncepost.rejections
      where last_at >= ${since} and ${matches(sql`tenant`, tenant)} group by tenant, source, cause order by 4 desc limit 200
    ) as g`);
}
