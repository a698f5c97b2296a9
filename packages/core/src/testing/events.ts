import { ConfigError } from "../config/error.js";
import { eventId } from "../identity.js";
import { isObject, stringifyJson } from "../json.js";
import type { StoredEvent } from "../rules/event.js";
import { newEventId } from "../sources/sign.js";
import type { Source, SourceEvent } from "../sources/source.js";

export interface SampleEvent<SourceName extends string = string> {
  source: SourceName;
  /** The webhook's body. The source's sample of `type` by default. */
  payload?: unknown;
  /** These three are read from the payload by default. */
  type?: string;
  id?: string;
  time?: Date;
  /** A newer event of the same resource came first. */
  late?: boolean;
}

/** The events in a sample, as the ingress would store them. */
export function readSample(source: Source, tenant: string, sample: SampleEvent): StoredEvent[] {
  const now = Date.now();
  const id = sample.id ?? newEventId();
  const payload = sample.payload ?? source.sample({ id, type: sample.type ?? "", time: sample.time?.getTime() ?? now });
  const body = Buffer.from(stringifyJson(payload));
  const headers = { "content-type": "application/json" };
  const { events } = source.read({ method: "POST", url: "/", headers, body, receivedAt: now });

  // A sample often lacks what only the ingress needs, such as an id that comes in a header.
  const sketch = (cause: string): Pick<SourceEvent, "id" | "type" | "resource" | "time" | "payload"> => {
    const type = sample.type ?? (isObject(payload) ? payload.type : undefined);
    if (typeof type !== "string")
      throw new ConfigError(`Give the event's type, since its payload does not (${cause}).`);
    return { id, type, resource: id, time: undefined, payload: body };
  };

  return events.map((read) => {
    const event = "cause" in read ? sketch(read.cause) : read;
    const [providerId, type] = [sample.id ?? event.id, sample.type ?? event.type];
    return {
      id: eventId(tenant, sample.source, providerId),
      tenant,
      source: sample.source,
      providerId,
      type,
      resource: event.resource,
      occurredAt: sample.time?.getTime() ?? event.time ?? now,
      late: sample.late ?? false,
      isFeedback: source.isFeedback(type),
      payload: event.payload,
    };
  });
}
