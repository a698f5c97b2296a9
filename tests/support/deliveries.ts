import { authenticate } from "@oncepost/core/sources/authenticate";
import type { SourceEvent } from "@oncepost/core/sources/source";
import { parseJson, stringifyJson } from "@oncepost/core/json";
import type { Delivery, Secrets, Source } from "oncepost";

type Given = Partial<Omit<Delivery, "body">>;

/** A delivery as the ingress would hand it to a source. Anything but text and bytes goes as JSON. */
export function delivery(content: unknown, rest: Given = {}): Delivery {
  const body = Buffer.isBuffer(content)
    ? content
    : Buffer.from(typeof content === "string" ? content : stringifyJson(content));
  return { method: "POST", url: "/", headers: {}, receivedAt: Date.now(), ...rest, body };
}

/** "verified", or the cause of the refusal. */
export async function verdict(source: Source, given: Given & { body: unknown }, secrets?: Secrets) {
  const result = await authenticate(source, delivery(given.body, given), secrets ?? source.secret!);
  return "cause" in result ? result.cause : "verified";
}

/** The events in a body, with their payloads parsed. Throws the cause of one that is unreadable. */
export function eventsIn(source: Source, content: unknown, rest: Given = {}) {
  return source.read(delivery(content, rest)).events.map((event) => {
    if ("cause" in event) throw new Error(event.cause);
    return { ...(event as SourceEvent), json: parseJson(event.payload.toString()) };
  });
}

export function eventIn(source: Source, content: unknown, rest: Given = {}) {
  const [event, ...others] = eventsIn(source, content, rest);
  if (!event || others.length > 0) throw new Error("expected exactly one event");
  return event;
}
