import type { Queryable } from "./database.js";
import { sql } from "./sql.js";

export interface Line {
  /** Differs whenever there is something new to tell. */
  id: string;
  text: string;
}

/** What became of events in the last few seconds, in words, oldest first. It reads whole tables: for local work only. */
export function recentLines(db: Queryable, since: Date): Promise<Line[]> {
  return db.query<Line>(sql`
    select id || text as id, text from (
      select d.id::text, d.decided_at as at, concat_ws(' ', e.type || ':', d.rule, d.key, d.outcome || ':', d.reason) as text
      from oncepost.decisions d join oncepost.events e on e.id = d.event_id
      union all
      select p.event_id::text, now(), e.type || ': parked: ' || p.reason
      from oncepost.parked p join oncepost.events e on e.id = p.event_id
      union all
      select id::text, created_at, 'dead letter: ' || cause from oncepost.dead_letters
      union all
      select id::text, updated_at, concat_ws(' ', rule, key, step, state || ':', reason)
      from oncepost.operations where reason is not null and state not in ('sending', 'accepted')
    ) lines
    where at > greatest(${since}::timestamptz, now() - interval '10 seconds') order by at`);
}
