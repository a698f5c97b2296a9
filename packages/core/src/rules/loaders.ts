import { ConfigError } from "../config/error.js";
import { reveal, type Secret } from "../config/secrets.js";
import { callHttp } from "../effects/call.js";
import { parseJson } from "../json.js";
import type { KeyPart } from "../identity.js";
import type { Tenant } from "../tenant.js";
import { BadRecord, loader, type LoadContext, type Loader } from "./records.js";
import type { Untyped } from "./rule.js";

type PerTenant<Value> = Value | ((tenant: Tenant) => Value);

interface Options<Rec> {
  /** A record's id, to match it with the event that names it. `record.id` by default. */
  id?(record: Rec): KeyPart;
  /** The most ids in one call. 100 by default. */
  batchSize?: number;
  /** The most calls at once, for each tenant. 8 by default. */
  concurrency?: number;
}

/** Loads with any async function that gives the records that exist. */
export function many<Rec = Untyped>(
  load: (ids: readonly string[], context: LoadContext) => Promise<readonly Rec[]>,
  options: Options<Rec> = {},
): Loader<Rec> {
  return listLoader(load, options, true);
}

/** For an owner with no batch call. The function gives null or undefined for a record that does not exist. */
export function one<Rec = Untyped>(
  load: (id: string, context: LoadContext) => Promise<Rec | null | undefined>,
  options: Pick<Options<Rec>, "concurrency"> = {},
): Loader<Rec> {
  return singleLoader(load, options, true);
}

/** The part of a `pg` pool that is used. */
interface SqlClient {
  query(text: string, values: unknown[]): Promise<{ rows: unknown[] }>;
}

/** Loads with a query, in which `$1` is the array of ids and `$2`, if it is used, the tenant's name. */
export function sql<Rec = Untyped>(options: Options<Rec> & { db: PerTenant<SqlClient>; query: string }): Loader<Rec> {
  const { db, query } = options;
  if (!/\$1\b/.test(query)) throw new ConfigError("A SQL loader's query must use $1, as in `where id = any($1)`.");
  const byTenant = /\$2\b/.test(query);
  const load = async (ids: readonly string[], { tenant }: LoadContext): Promise<Rec[]> => {
    try {
      return (await forTenant(db, tenant).query(query, byTenant ? [ids, tenant.name] : [ids])).rows as Rec[];
    } catch (error) {
      // SQLSTATE class 22: an id is not a value of the column's type.
      const { code, message } = error as { code?: string; message: string };
      throw code?.startsWith("22") ? new BadRecord(message) : error;
    }
  };
  return listLoader(load, options, byTenant || typeof db === "function");
}

interface HttpOptions<Rec> extends Options<Rec> {
  /** With `{ids}`, it gives an array of the records that exist. With `{id}`, it gives one record, or 404. */
  url: string;
  /** Put before `url`. A function, where each tenant has its own. */
  base?: PerTenant<string | Secret>;
  headers?: PerTenant<Record<string, string | Secret>>;
}

/** Loads JSON with GET. Ids go into the URL percent-encoded, and joined by commas. */
export function http<Rec = Untyped>(options: HttpOptions<Rec>): Loader<Rec> {
  const { url, base = "", headers = {} } = options;
  const place = /\{ids?\}/.exec(url)?.[0];
  if (!place) throw new ConfigError(`An HTTP loader's url needs {ids} or {id}, as in "/orders?ids={ids}".`);
  if (typeof base !== "function" && !URL.canParse(reveal(base) + url)) {
    throw new ConfigError(`An HTTP loader's base and url (${url}) do not make a whole URL.`);
  }
  const perTenant = typeof base === "function" || typeof headers === "function" || url.includes("{tenant}");

  async function get(ids: readonly string[], { tenant, signal }: LoadContext): Promise<unknown> {
    const path = url
      .replace("{tenant}", () => encodeId(tenant.name))
      .replace(place!, () => ids.map(encodeId).join(","));
    const given = Object.entries(forTenant(headers, tenant)).map(([name, value]) => [name, reveal(value)]);
    const { origin, pathname, search } = new URL(reveal(forTenant(base, tenant)).replace(/\/$/, "") + path);
    const answer = await callHttp({
      method: "GET",
      origin,
      path: pathname + search,
      headers: { accept: "application/json", "user-agent": "oncepost", ...Object.fromEntries(given) },
      signal,
    });
    // The bare cause, since an owner that hangs up on one id is not down.
    if (answer.status === undefined) throw new Error(answer.cause);
    if (answer.status === 200) return parseJson(answer.body);
    if (place === "{id}" && (answer.status === 404 || answer.status === 410)) return undefined;
    throw new ([400, 414, 422, 431].includes(answer.status) ? BadRecord : Error)(`it answered ${answer.status}`);
  }

  if (place === "{id}") return singleLoader((id, context) => get([id], context) as Promise<Rec>, options, perTenant);
  return listLoader((ids, context) => get(ids, context) as Promise<Rec[]>, options, perTenant);
}

/** Re-fetches an object from Stripe, such as `payment_intents`, for when the event's snapshot may be stale. */
export function stripe<Rec = Untyped>(
  collection: string,
  options: { apiKey: PerTenant<string | Secret>; baseUrl?: string; concurrency?: number },
): Loader<Rec> {
  const { apiKey, baseUrl = "https://api.stripe.com", concurrency } = options;
  const bearer = (key: string | Secret): Record<string, string> => ({ authorization: `Bearer ${reveal(key)}` });
  const headers = (tenant: Tenant): Record<string, string> => bearer(forTenant(apiKey, tenant));
  const { load } = http<Rec>({ base: baseUrl, url: `/v1/${collection}/{id}`, headers });
  return loader({ load, batchSize: 1, concurrency, perTenant: typeof apiKey === "function" });
}

function listLoader<Rec>(
  load: Parameters<typeof many<Rec>>[0],
  options: Options<Rec>,
  perTenant: boolean,
): Loader<Rec> {
  const idOf = options.id ?? ((record: Rec): KeyPart | undefined => (record as { id?: KeyPart }).id);
  const keyed = (record: Rec): [string, Rec] => {
    const id = idOf(record);
    if (id === undefined) throw new BadRecord("a record has no id; give the loader an `id` function");
    return [String(id), record];
  };
  return loader({
    batchSize: options.batchSize,
    concurrency: options.concurrency,
    perTenant,
    async load(ids, context) {
      const records = await load(ids, context);
      if (!Array.isArray(records)) throw new Error("its answer is not an array of records");
      return new Map(records.map(keyed));
    },
  });
}

function singleLoader<Rec>(
  load: Parameters<typeof one<Rec>>[0],
  options: Options<Rec>,
  perTenant: boolean,
): Loader<Rec> {
  return loader({
    batchSize: 1,
    concurrency: options.concurrency,
    perTenant,
    async load([id], context) {
      const record = await load(id!, context);
      return new Map(record === null || record === undefined ? [] : [[id!, record]]);
    },
  });
}

function forTenant<Value>(given: PerTenant<Value>, tenant: Tenant): Value {
  return typeof given === "function" ? (given as (tenant: Tenant) => Value)(tenant) : given;
}

function encodeId(id: string): string {
  // As a path segment, "." or ".." would lead to another resource, and no escape prevents that.
  if (/^\.\.?$|\p{Surrogate}/u.test(id)) throw new BadRecord("its id cannot be put in a URL");
  return encodeURIComponent(id);
}
