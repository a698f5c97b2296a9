import type { Queryable } from "./database.js";
import { matches } from "./pages.js";
import { sql } from "./sql.js";

interface Grant {
  name: string;
  role: "viewer" | "operator";
  /** Null for every tenant. */
  tenant: string | null;
}

export interface Token extends Grant {
  createdAt: Date;
  createdBy: string;
  revokedAt: Date | null;
}

const COLUMNS = sql`name, role, tenant, created_at as "createdAt", created_by as "createdBy", revoked_at as "revokedAt"`;

export async function tokenByHash(db: Queryable, hash: string): Promise<Grant | undefined> {
  const [grant] = await db.query<Grant>(sql`
    select name, role, tenant from oncepost.tokens where hash = ${hash} and revoked_at is null`);
  return grant;
}

export function listTokens(db: Queryable, tenant: string | null): Promise<Token[]> {
  return db.query(sql`select ${COLUMNS} from oncepost.tokens where ${matches(sql`tenant`, tenant)} order by name`);
}

/** Gives nothing if the name is taken. */
export async function insertToken(
  db: Queryable,
  { name, role, tenant, createdBy }: Grant & { createdBy: string },
  hash: string,
): Promise<Token | undefined> {
  const [token] = await db.query<Token>(sql`
    insert into oncepost.tokens (name, hash, role, tenant, created_by) values (${name}, ${hash}, ${role}, ${tenant}, ${createdBy})
    on conflict (name) do nothing returning ${COLUMNS}`);
  return token;
}

export async function revokeToken(db: Queryable, name: string): Promise<Token | undefined> {
  const [token] = await db.query<Token>(sql`
    update oncepost.tokens set revoked_at = coalesce(revoked_at, now()) where name = ${name} returning ${COLUMNS}`);
  return token;
}
