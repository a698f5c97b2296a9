import { ConfigError, describeError } from "../../config/error.js";
import { parseJson } from "../../json.js";
import { FORM, formFields, parseBody, queryOf, type Body } from "../body.js";
import { defineSource } from "../define.js";
import { at, header, text, textAt } from "../fields.js";
import type { SourceOptions } from "../provider.js";
import { sha256 } from "../read.js";
import { malformed, MISMATCH, missing } from "../schemes/checks.js";
import { hmacAlgorithm } from "../schemes/hmac.js";
import type { Delivery, Draft, Scheme, Source } from "../source.js";

const SIGNATURE = "x-twilio-signature";
const ID = "i-twilio-idempotency-token";
const SHA1 = hmacAlgorithm({ digest: "sha1", encoding: "base64" });
const SHA256 = hmacAlgorithm({ encoding: "base64" });

export interface TwilioOptions<Payload = unknown> extends SourceOptions<Payload> {
  /** Where the public reaches the ingress, as in `https://hooks.example.com`. Twilio signs the URL that it calls. */
  url: string;
}

/** Twilio's messaging and voice webhooks. A type is like `message.delivered` or `call.completed`. */
export function twilio<Payload = unknown>(options: TwilioOptions<Payload>): Source<Payload> {
  if (!URL.canParse(options?.url) || !/^https?:/.test(options.url)) {
    throw new ConfigError('A twilio source needs the public url of the ingress, such as "https://hooks.example.com".');
  }
  return defineSource(
    {
      name: "twilio",
      takes: ["url"],
      scheme: scheme(new URL(options.url)),
      methods: ["GET"],
      parse,
      id: { header: ID },
      type: [type, "EventType", "type"],
      time: "Timestamp",
      resource: ["MessageSid", "CallSid", "ConversationSid"],
      version: "ApiVersion",
      // Twilio joins the URL, names and values with nothing between, so many requests share one signature.
      fingerprint: (_, delivery) => header(delivery, SIGNATURE),
      accounts: (payload) => [at(payload, "AccountSid")],
      // An incoming message or call wants instructions, and these say to do nothing.
      acknowledgement: { headers: { "content-type": "text/xml" }, body: "<Response/>" },
      headers: (draft) => ({ [ID]: draft.id }),
      encode: asTwilioSends,
      sample({ id, type }) {
        const [kind, status = "delivered"] = type.split(".");
        const noun = kind === "call" ? "Call" : "Message";
        const about = { [`${noun}Sid`]: `SM${sha256(id).slice(0, 32)}`, [`${noun}Status`]: status };
        return {
          AccountSid: "AC_sample",
          ApiVersion: "2010-04-01",
          From: "+15005550006",
          To: "+15005550001",
          ...about,
        };
      },
    },
    options,
  );
}

function scheme(base: URL): Scheme {
  const folder = base.pathname.replace(/\/hooks(\/.*)?$|\/$/, "");
  const port = base.port || (base.protocol === "https:" ? "443" : "80");
  // Twilio signs the port for some products and not for others.
  const hosts = [base.host, base.hostname, `${base.hostname}:${port}`];
  const bases = [...new Set(hosts)].map((host) => `${base.protocol}//${host}${folder}`);
  return {
    signs: "url",
    verify(delivery, secret) {
      const signature = header(delivery, SIGNATURE);
      if (!signature) return missing(`${SIGNATURE} header`);
      const bodyHash = hashIn(delivery.url);
      if (bodyHash !== null && bodyHash !== sha256(delivery.body)) return MISMATCH;
      let fields: string;
      try {
        fields = bodyHash === null ? signedFields(formFields(delivery.body.toString())) : "";
      } catch (error) {
        return malformed(describeError(error));
      }
      const settings = header(delivery, "x-twilio-webhooks-signature-settings") ?? "";
      const algorithm = settings.includes("HMAC_SHA256") ? SHA256 : SHA1;
      const urls = bases.flatMap((start) => spellings(delivery.url).map((path) => start + path));
      if (urls.some((url) => algorithm.matches([url, fields], [signature], secret))) return undefined;
      return { ...MISMATCH, detail: `${MISMATCH.detail}, taking the URL to start with ${bases[0]}/hooks/` };
    },
    sign(draft, secret) {
      const { url, body, headers } = draft;
      const { pathname, search } = new URL(url, base);
      const fields = hashIn(url) === null ? signedFields(formFields(body.toString())) : "";
      const signature = SHA1.sign([bases[0] + pathname.replace(/^.*?(?=\/hooks\/)/, "") + search, fields], secret);
      return { ...draft, headers: { ...headers, [SIGNATURE]: signature } };
    },
  };
}

/** An object goes as a form, unless the content type says JSON: then the URL carries the body's hash. */
function asTwilioSends(draft: Draft): Draft {
  if (draft.headers["content-type"]?.includes("json")) {
    return { ...draft, url: `${draft.url}${draft.url.includes("?") ? "&" : "?"}bodySHA256=${sha256(draft.body)}` };
  }
  const content = draft.body.toString();
  const pairs = (fields: unknown): [string, string][] =>
    Object.entries(Object(fields)).flatMap(([name, values]) =>
      [values].flat().map((value): [string, string] => [name, text(value) ?? ""]),
    );
  const body = content.startsWith("{") ? Buffer.from(`${new URLSearchParams(pairs(parseJson(content)))}`) : draft.body;
  return { ...draft, body, headers: { "content-type": FORM, ...draft.headers } };
}

/** Reads only what `verify` took to be signed. */
function parse(delivery: Delivery): Body {
  if (hashIn(delivery.url) !== null) return parseBody(delivery);
  const form = delivery.body.length > 0 ? delivery.body.toString() : queryOf(delivery.url);
  // The signature ignores a value's repeats and their order, so the event must too.
  const fields = Object.entries(formFields(form)).map(([name, values]) => {
    const distinct = distinctValues(values);
    return [name, distinct.length > 1 ? distinct : distinct[0]];
  });
  return { value: Object.fromEntries(fields), verbatim: false };
}

function hashIn(url: string): string | null {
  return new URLSearchParams(queryOf(url)).get("bodySHA256");
}

/** A proxy may have encoded the query afresh. */
function spellings(url: string): string[] {
  const query = queryOf(url);
  const again = `${new URLSearchParams(query)}`;
  return [...new Set([query, again, again.replaceAll("+", "%20")])].map((one) => url.replace(/\?.*/, () => `?${one}`));
}

function signedFields(fields: Record<string, string | string[]>): string {
  return Object.keys(fields)
    .sort()
    .flatMap((name) => distinctValues(fields[name]!).map((value) => name + value))
    .join("");
}

function distinctValues(values: string | string[]): string[] {
  return [...new Set([values].flat())].sort();
}

function type(payload: unknown): string | undefined {
  const message = textAt(payload, "MessageStatus") ?? textAt(payload, "SmsStatus");
  const recording = textAt(payload, "RecordingStatus");
  const call = textAt(payload, "CallStatus");
  if (message) return `message.${message}`;
  return recording ? `recording.${recording}` : call && `call.${call}`;
}
