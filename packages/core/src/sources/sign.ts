import { randomUUID } from "node:crypto";
import { ConfigError } from "../config/error.js";
import { liveSecrets, type Secrets } from "../config/secrets.js";
import { stringifyJson } from "../json.js";
import type { Source } from "./source.js";

export interface SignOptions {
  /** The source's own by default. A private key, where the provider signs with one. */
  secret?: Secrets;
  /** Text and bytes are sent as they are, and anything else as JSON. A sample of `type` by default. */
  body?: unknown;
  /** The event's type and id, for the sample and for providers that send them in headers. */
  type?: string;
  id?: string;
  /** When it is signed. Now by default. */
  time?: Date | number;
  /** Where it will be posted. */
  url?: string;
  headers?: Record<string, string>;
}

/** Ready for `fetch(signed.url, signed)`. */
export interface Signed {
  url: string;
  method: "POST";
  headers: Record<string, string>;
  body: Buffer;
}

/** Makes a delivery as the source's provider would. */
export function signDelivery(source: Source, options: SignOptions = {}): Signed {
  const { live, fault } = liveSecrets(options.secret ?? source.secret ?? [], Date.now());
  if (!live[0]) throw fault ?? new ConfigError(`There is no secret to sign with for the ${source.provider} source.`);
  const { id = newEventId(), type = "sample", url = "/" } = options;
  const event = { id, type, time: Number(options.time ?? Date.now()) };
  const content = options.body === undefined ? source.sample(event) : options.body;
  const given = Object.entries(options.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
  const draft = { ...event, url, headers: Object.fromEntries(given), body: bytesOf(content) };
  const signed = source.sign?.(draft, live[0].value) ?? draft;
  const headers = { "content-type": "application/json", ...signed.headers };
  return { url: signed.url, method: "POST", headers, body: signed.body };
}

export function newEventId(): string {
  return `evt_${randomUUID().replaceAll("-", "")}`;
}

function bytesOf(content: unknown): Buffer {
  if (Buffer.isBuffer(content)) return content;
  return Buffer.from(typeof content === "string" ? content : stringifyJson(content));
}
