import { ConfigError } from "../config/error.js";
import { isObject } from "../json.js";
import { headerName, leaves } from "./fields.js";
import type { Provider, Schema, SourceOptions } from "./provider.js";
import { reader } from "./read.js";
import type { Draft, Source } from "./source.js";

const COMMON_OPTIONS = ["secret", "resource", "schema", "keep", "shared"];

/** Joins what a provider does with what the user asked for. */
export function defineSource<Payload>(provider: Provider, options: SourceOptions<Payload>): Source<Payload> {
  const { name, scheme, methods, acknowledgement, prepare, greet, handshake, sample } = provider;
  checkOptions(provider, options);
  const frame = (draft: Draft): Draft => {
    const framed = { ...draft, headers: { ...provider.headers?.(draft), ...draft.headers } };
    return provider.encode?.(framed) ?? framed;
  };
  const sign = (draft: Draft, secret: string): Draft => {
    if (!scheme.sign) throw new ConfigError(`The ${name} source has no sign function.`);
    return scheme.sign(frame(draft), secret);
  };
  return {
    provider: name,
    secret: options.secret,
    shared: Boolean(options.shared),
    isFeedback: provider.isFeedback ?? (() => false),
    // With no schema, Payload is `unknown` unless the user has asserted a type.
    check: (payload) => (options.schema ? validate(options.schema, payload) : (payload as Payload)),
    signs: scheme.signs,
    checkSecret: scheme.checkSecret,
    verify: scheme.verify,
    read: reader(provider, options),
    frame,
    sign,
    sample,
    methods,
    acknowledgement,
    prepare,
    greet,
    handshake,
  };
}

/** Nothing has checked the config's types, and a misspelt `secret` would leave the source answering 404. */
function checkOptions(provider: Provider, options: SourceOptions): void {
  const { name, takes = [] } = provider;
  const known = [...COMMON_OPTIONS, ...takes];
  const stray = isObject(options) ? Object.keys(options).find((option) => !known.includes(option)) : "";
  if (stray !== undefined) {
    throw new ConfigError(
      `A ${name} source takes an object with ${known.join(", ")}${stray && `, and no "${stray}"`}.`,
    );
  }
  if (options.shared === true && !provider.accounts && !provider.isFeedback) {
    throw new ConfigError(`A shared ${name} source must say which field names the account, as in shared: "account".`);
  }
  if (typeof options.shared === "object" && leaves(options.shared).some(headerName)) {
    throw new ConfigError(`A shared ${name} source must find the account in the body, since no header is signed.`);
  }
  if ("secret" in options && options.secret === undefined) {
    throw new ConfigError(`The secret of a ${name} source is undefined. env("NAME") would name what is missing.`);
  }
}

function validate<Payload>(schema: Schema<Payload>, payload: unknown): Payload {
  const result = schema["~standard"].validate(payload);
  if ("then" in result) throw new Error("the source's schema is asynchronous, and must not be");
  if (!result.issues) return result.value;
  const [issue] = result.issues;
  const path = issue?.path?.map((part) => String(typeof part === "object" ? part.key : part)).join(".");
  throw new Error(`the payload does not fit the source's schema${path ? ` at ${path}` : ""}: ${issue?.message}`);
}
