import type { StoredEvent } from "@oncepost/core/rules/event";
import type { Suppression } from "@oncepost/core/rules/hindrance";
import type { Queryable } from "./database.js";
import { EVENT_COLUMNS } from "./events.js";
import { BY_ARRIVAL, isOpenLetter, type LetterFilter } from "./search-events.js";
import type { State } from "./search-operations.js";
import { sql } from "./sql.js";
import { importsOf } from "./terms.js";
import { nth, text, unnest, uuid } from "./unnest.js";

const PAYLOAD_BYTES = 16 * 1024 * 1024;

export interface Replayable extends StoredEvent {
  /** Where a walk by arrival goes on after it. */
  cursor: string;
  parked: boolean;
  /** The rules whose open dead letters match. */
  deadRules: string[];
  /** The facts for which it has had an effect, or is about to. */
  effects: { rule: string; key: string }[];
}

/** The first of these events, in order: as many as fit in memory, and at least one. */
export function readReplayable(db: Queryable, ids: readonly string[], letters: LetterFilter): Promise<Replayable[]> {
  return db.query(sql`
    select ${EVENT_COLUMNS}, ${BY_ARRIVAL.cursor} as cursor,
      (select true from oncepost.parked where event_id = e.id) is not null as parked,
      array(select rule from oncepost.dead_letters l where l.event_id = e.id and ${isOpenLetter(letters)}) as "deadRules",
      (select coalesce(json_agg(json_build_object('rule', d.rule, 'key', d.key)), '[]') from oncepost.decisions d
        where d.event_id = e.id and (
          select true from oncepost.operations o
          where o.id = any(d.operation_ids) and o.state not in ('skipped', 'canceled', 'failed')
          union all
          ${importsOf(sql`d`)}
          limit 1
        )) as effects
    from (
      select e.*, nth, sum(octet_length(payload)) over (order by nth rows between unbounded preceding and 1 preceding) as bytes
      from ${unnest(ids, { id: uuid((id) => id), nth })} join oncepost.events e using (id)
    ) as e
    where coalesce(bytes, 0) < ${PAYLOAD_BYTES} order by nth`);
}

export interface Standing {
  /** Null when the operation does not exist. */
  state: State | null;
  imported: boolean;
  suppressions: Suppression[];
}

/** What the store holds that bears on each intended operation, in order. */
export function readStandings(
  db: Queryable,
  intended: readonly { id: string; importedId: string; tenant: string; addressHash: string | undefined }[],
): Promise<Standing[]> {
  return db.query(sql`
    select (select state from oncepost.operations where id = given.id) as state,
      (select true from oncepost.operations where id = given.imported_id) is not null as imported,
      (select coalesce(json_agg(json_build_object('category', category, 'cause', cause)), '[]') from oncepost.suppressions s
        where s.tenant = given.tenant and s.address_hash = given.address_hash and s.active) as suppressions
    from ${unnest(intended, {
      id: uuid((i) => i.id),
      imported_id: uuid((i) => i.importedId),
      tenant: text((i) => i.tenant),
      address_hash: uuid((i) => i.addressHash),
      nth,
    })}
    order by nth`);
}
