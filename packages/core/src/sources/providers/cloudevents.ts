import { parseJson } from "../../json.js";
import { bodyText, contentType, parseBody, type Body } from "../body.js";
import { defineSource } from "../define.js";
import { header, iso, textAt } from "../fields.js";
import type { SourceOptions } from "../provider.js";
import { credentialScheme } from "../schemes/credentials.js";
import type { Answer, Delivery, Source } from "../source.js";

const STRUCTURED = "application/cloudevents";

/** CloudEvents over HTTP, with the secret as a bearer token. In every mode the payload is the structured form. */
export function cloudEvents<Payload = unknown>(options: SourceOptions<Payload> = {}): Source<Payload> {
  return defineSource(
    {
      name: "cloudevents",
      scheme: credentialScheme("Bearer"),
      greet,
      parse,
      split: (body) => [body].flat(),
      id,
      type: "type",
      time: "time",
      resource: ["partitionkey", "subject"],
      version: ["dataschema", "specversion"],
      headers: () => ({ "content-type": `${STRUCTURED}+json` }),
      sample: ({ id, type, time }) => ({
        specversion: "1.0",
        id,
        source: "/shop",
        type,
        time: iso(time),
        subject: "1001",
        data: { id: "1001" },
      }),
    },
    options,
  );
}

/** Consents to deliveries. Each of them must still bring the token. */
function greet(delivery: Delivery): Answer | undefined {
  const origin = header(delivery, "webhook-request-origin");
  if (delivery.method !== "OPTIONS" || !origin) return undefined;
  return { headers: { allow: "POST", "webhook-allowed-origin": origin, "webhook-allowed-rate": "*" } };
}

/** An id is unique only within its `source`. That is a URI reference, so it has no space of its own. */
function id(event: unknown): string | undefined {
  const given = textAt(event, "id");
  return given && `${(textAt(event, "source") ?? "").replaceAll(" ", "%20")} ${given}`;
}

function parse(delivery: Delivery): Body {
  const binary = !contentType(delivery).startsWith(STRUCTURED) && header(delivery, "ce-specversion");
  if (!binary) return parseBody(delivery);
  const names = Object.keys(delivery.headers).filter((name) => name.startsWith("ce-"));
  const attributes = names.sort().map((name) => [name.slice("ce-".length), attribute(delivery, name)]);
  const datacontenttype = header(delivery, "content-type");
  return { value: { ...Object.fromEntries(attributes), datacontenttype, ...data(delivery) }, verbatim: false };
}

function attribute(delivery: Delivery, name: string): string {
  const given = header(delivery, name) ?? "";
  const unquoted = /^"(.*)"$/s.exec(given)?.[1]?.replace(/\\(.)/gs, "$1") ?? given;
  // Some SDKs encode nothing, so a lone "%" and raw UTF-8, which Node reads as Latin-1, stand for themselves.
  const encoded = unquoted.replace(/%(?![\da-f]{2})|[\x80-\xff]/gi, (byte) => `%${byte.charCodeAt(0).toString(16)}`);
  try {
    return decodeURIComponent(encoded);
  } catch {
    throw new Error(`the ${name.slice(0, 40)} header is not percent-encoded UTF-8`);
  }
}

function data(delivery: Delivery): { data?: unknown; data_base64?: string } {
  if (delivery.body.length === 0) return {};
  const type = contentType(delivery);
  if (type === "" || /^[^;]*[/+]json\b/.test(type)) return { data: parseJson(bodyText(delivery)) };
  if (/^text\/|^[^;]*[/+]xml\b/.test(type)) return { data: bodyText(delivery) };
  return { data_base64: delivery.body.toString("base64") };
}
