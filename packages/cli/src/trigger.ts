import { readFileSync } from "node:fs";
import { own } from "@oncepost/core/collections";
import type { Config } from "@oncepost/core/config/config";
import { ConfigError, describeError } from "@oncepost/core/config/error";
import { file, type Secrets } from "@oncepost/core/config/secrets";
import { parseJson } from "@oncepost/core/json";
import { withValue } from "@oncepost/core/sources/fields";
import { newEventId, signDelivery, type Signed } from "@oncepost/core/sources/sign";
import type { Source } from "@oncepost/core/sources/source";
import { portOf } from "@oncepost/runtime/service/settings";
import { loadConfig } from "./load-config.js";

const TIMEOUT_MS = 10_000;

export interface TriggerOptions {
  tenant?: string;
  file?: string;
  set?: string[];
  header?: string[];
  id?: string;
  key?: string;
  url?: string;
}

/** Posts one signed delivery, prints what was in it and the answer, and says whether it was stored as events. */
export async function trigger(name: string, type: string, options: TriggerOptions): Promise<boolean> {
  const config = await loadConfig();
  const source = own(config.sources, name);
  if (!source) throw new ConfigError(`There is no source "${name}". The config has ${namesIn(config.sources)}.`);
  const { path, secrets } = await endpoint(config, name, source, options.tenant);
  const { id = newEventId(), url = `http://127.0.0.1:${portOf("ingress")}` } = options;
  const content = options.file ? read(options.file) : source.sample({ id, type, time: Date.now() });
  const signed = signDelivery(source, {
    id,
    type,
    url: `${url.replace(/\/+$/, "")}/hooks/${path}`,
    secret: options.key ? file(options.key) : secrets,
    body: (options.set ?? []).reduce(change, content),
    headers: Object.fromEntries((options.header ?? []).map(headerPair)),
  });

  const { status, answer } = await post(signed);
  for (const event of source.read({ ...signed, receivedAt: Date.now() }).events) {
    if (!("cause" in event)) console.log(`${event.type}  id ${event.id}  resource ${event.resource}`);
  }
  console.log(`POST ${signed.url}  ${status}  ${answer}`);
  return status === 200 && !answer.includes('"deadLetters"');
}

/** Reads only the tenant's secrets, so that a shell without the mail keys will do. */
async function endpoint(
  { tenants }: Config,
  name: string,
  source: Source,
  asked: string | undefined,
): Promise<{ path: string; secrets: Secrets | undefined }> {
  if (source.shared && asked === undefined) return { path: name, secrets: source.secret };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const known = typeof tenants === "function" ? await tenants({ name: asked, signal }) : tenants;
  const [only, another] = Object.keys(known);
  const tenant = asked ?? (another === undefined ? only : undefined);
  if (tenant === undefined) throw new ConfigError(`Say which tenant with --tenant. There are ${namesIn(known)}.`);
  if (!own(known, tenant)) throw new ConfigError(`There is no tenant "${tenant}".`);
  const secrets = own(known[tenant]?.secrets, name);
  if (source.shared && !secrets) {
    throw new ConfigError(`"${name}" is shared, so the body names the tenant. Use --set in place of --tenant.`);
  }
  return { path: `${encodeURIComponent(tenant)}/${name}`, secrets: secrets ?? source.secret };
}

function read(path: string): Buffer {
  try {
    return readFileSync(path === "-" ? 0 : path);
  } catch (error) {
    throw new ConfigError(`Cannot read ${path}: ${describeError(error)}`);
  }
}

function change(body: unknown, setting: string): unknown {
  const [, path, isJson, value = ""] = /^([^=]+?)(:?)=(.*)$/s.exec(setting) ?? [];
  if (!path) throw new ConfigError(`--set takes path=text or path:=JSON, not "${setting}".`);
  try {
    const whole = Buffer.isBuffer(body) ? parseJson(new TextDecoder().decode(body)) : body;
    // A batch's fields are those of its first event.
    const keys = Array.isArray(whole) && !/^\d/.test(path) ? `0.${path}` : path;
    return withValue(whole, keys.split("."), isJson ? parseJson(value) : value);
  } catch {
    throw new ConfigError(`Cannot set ${path}: both the body and a value after ":=" must be JSON.`);
  }
}

function headerPair(header: string): [string, string] {
  const [, name, value = ""] = /^([\w-]+):\s*(.*)$/.exec(header) ?? [];
  if (!name) throw new ConfigError(`--header takes "Name: value", not "${header}".`);
  return [name, value];
}

async function post(signed: Signed): Promise<{ status: number; answer: string }> {
  try {
    const response = await fetch(signed.url, { ...signed, signal: AbortSignal.timeout(TIMEOUT_MS) });
    return { status: response.status, answer: await response.text() };
  } catch (error) {
    throw new ConfigError(`Cannot post to ${signed.url}: ${describeError(error)}. Is "oncepost dev" running?`);
  }
}

function namesIn(record: object): string {
  const names = Object.keys(record);
  return names.slice(0, 10).join(", ") + (names.length > 10 ? ` and ${names.length - 10} more` : "") || "none";
}
