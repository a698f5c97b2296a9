import type pg from "pg";

// The judge reads the tables with its own SQL, so that no fault in the product's queries can hide from it.

/** Goes through a result of any size, a page at a time. */
export async function scan<Row>(pool: pg.Pool, query: string, onRow: (row: Row) => void): Promise<void> {
  const client = await pool.connect();
  try {
    await client.query(`begin; set local work_mem = '128MB'; set local cursor_tuple_fraction = 1;
      declare evidence no scroll cursor for ${query}`);
    for (let more = true; more;) {
      const { rows } = await client.query("fetch 20000 from evidence");
      for (const row of rows) onRow(row);
      more = rows.length > 0;
    }
  } finally {
    client.release(true);
  }
}

export interface EventRow {
  id: string;
  isFeedback: boolean;
  decisions: number;
  /** The id of its first decision. Ids rise in the order of deciding. */
  decidedAs: number | null;
  isDead: boolean;
}

export const EVENTS = `
  select e.provider_id as id, e.is_feedback as "isFeedback", coalesce(d.count, 0)::int as decisions,
    d.first::float8 as "decidedAs", e.id in (select event_id from oncepost.dead_letters where event_id is not null) as "isDead"
  from oncepost.events e
  left join (select event_id, count(*), min(id) as first from oncepost.decisions group by 1) d on d.event_id = e.id`;

export const UNREADABLE = `select encode(body, 'escape') as body from oncepost.dead_letters where event_id is null`;

export interface OperationRow {
  orderId: string;
  state: string;
  reason: string | null;
  /** For one that is unknown, the answer that each attempt stored. Null where none was heard or recorded in time. */
  answers: (string | null)[] | null;
}

export const OPERATIONS = `
  select record_id as "orderId", state, reason,
    case when state = 'unknown' then array(select answer from oncepost.attempts where id = any(o.attempt_ids)) end as answers
  from oncepost.operations o`;

export interface ProjectionRow {
  orderId: string;
  state: unknown;
}

export const PROJECTIONS = `
  select o.record_id as "orderId", p.state from oncepost.projections p join oncepost.operations o on o.id::text = p.ref`;

export interface Backlog {
  applied: number;
  parked: number;
  unsent: number;
  /** Orders whose mail is unknown, though their provider takes a key. */
  inDoubt: string[];
}

/** One statement, so that nothing can slip from one stage to the next unseen. */
export async function readBacklog(pool: pg.Pool, topics: string[]): Promise<Backlog> {
  const { rows } = await pool.query<Backlog>(
    `select
      (select coalesce(sum(next_offset), 0)::float8 from oncepost.offsets where topic = any($1)) as applied,
      (select count(*)::int from oncepost.parked) as parked,
      (select count(*)::int from oncepost.operations where state in ('pending', 'retrying', 'sending')) as unsent,
      array(select record_id from oncepost.operations where state = 'unknown' and tenant = 'keyed') as "inDoubt"`,
    [topics],
  );
  return rows[0]!;
}
