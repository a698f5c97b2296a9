import { ConfigError } from "../../config/error.js";
import { stringifyJson } from "../../json.js";
import { defineSource } from "../define.js";
import { at, headerName, iso, leaves, withValue, type Field } from "../fields.js";
import type { EventFields, Provider, SourceOptions } from "../provider.js";
import { sha256 } from "../read.js";
import { MISMATCH } from "../schemes/checks.js";
import { hmacScheme, type Hmac, type Layout } from "../schemes/hmac.js";
import type { Delivery, Draft, Protocol, Scheme, Source } from "../source.js";

const DESCRIBING = ["provider", "id", "type", "time", "version", "batch", "handshake", "acknowledgement"];
const SIGNING = ["header", "prefix", "signed", "timestamp", "idHeader", "tolerance", "digest", "encoding", "key"];

/** How to read a provider that has no source of its own. `id` and `type` are the fields so named by default. */
export interface Described<Payload = unknown>
  extends SourceOptions<Payload>, Omit<EventFields, "resource">, Pick<Protocol, "handshake" | "acknowledgement"> {
  /** The provider's name, for operators. */
  provider?: string;
  /** The dotted path of a delivery's list of events. A body that is a list is a batch without this. */
  batch?: string;
}

export type HmacOptions<Payload = unknown> = Described<Payload> & Layout & Hmac;

export interface CustomOptions<Payload = unknown> extends Described<Payload> {
  /** Whether the delivery is authentic under this secret. A throw is answered 503, so that the provider retries. */
  verify(delivery: Delivery, secret: string): boolean | Promise<boolean>;
  /** Lets `oncepost trigger` and tests post to this source. */
  sign?: Scheme["sign"];
}

/** Any provider that puts an HMAC of the body in a header. */
export function hmac<Payload = unknown>(options: HmacOptions<Payload>): Source<Payload> {
  if (!options.header) throw new ConfigError("An hmac source must name the header that holds the signature.");
  const signedIds = [options.idHeader ?? []].flat().map((header) => ({ header }));
  const id = options.id ?? (signedIds.length > 0 ? signedIds : "id");
  const isSigned = (name: string): boolean => signedIds.some(({ header }) => header.toLowerCase() === name);
  return defineSource(described("hmac", hmacScheme(options), { ...options, id }, isSigned), options);
}

/** Any other provider, verified by a function. */
export function custom<Payload = unknown>(options: CustomOptions<Payload>): Source<Payload> {
  if (typeof options.verify !== "function") throw new ConfigError("A custom source needs a verify function.");
  const scheme: Scheme = {
    verify: async (delivery, secret) => ((await options.verify(delivery, secret)) === true ? undefined : MISMATCH),
    sign: options.sign,
  };
  return defineSource(described("custom", scheme, options), options);
}

function described(name: string, scheme: Scheme, options: Described, isSigned?: (header: string) => boolean): Provider {
  const { id = "id", type = "type", time, version, batch, handshake, acknowledgement } = options;
  const idIsSigned = leaves(id).every((one) => typeof one === "string" || isSigned?.(headerName(one) ?? ""));
  return {
    name: options.provider ?? name,
    takes: [...DESCRIBING, ...(name === "hmac" ? SIGNING : ["verify", "sign"])],
    scheme,
    id,
    type,
    time,
    version,
    handshake,
    acknowledgement,
    split: (body) => (batch ? listIn(body, batch) : [body].flat()),
    idPerDelivery: leaves(id).some((one) => headerName(one)),
    fingerprint: idIsSigned ? undefined : (payload, _, kind) => sha256(stringifyJson([kind, payload])),
    headers: (draft) => ({ ...headerFor(id, draft.id), ...headerFor(type, draft.type) }),
    sample(event) {
      let sample = place({}, id, event.id);
      sample = place(sample, type, event.type);
      sample = place(sample, time, iso(event.time));
      sample = place(sample, options.resource, "1001");
      return batch ? place({}, batch, [sample]) : sample;
    },
  };
}

function listIn(body: unknown, path: string): unknown[] {
  const list = at(body, ...path.split("."));
  if (!Array.isArray(list)) throw new Error(`the body has no list of events at "${path}"`);
  return list;
}

function headerFor(field: Field, value: string): Draft["headers"] {
  const name = headerName(leaves(field)[0]);
  return name ? { [name]: value } : {};
}

/** Writes a sample's value where the field will look for it, if that is a path. */
function place(sample: unknown, field: Field | undefined, value: unknown): unknown {
  const [path] = leaves(field);
  return typeof path === "string" ? withValue(sample, path.split("."), value) : sample;
}
