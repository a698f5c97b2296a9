import { ConfigError } from "../config/error.js";
import { eventId } from "../identity.js";
import { isObject, stringifyJson } from "../json.js";
import type { About } from "../projections/feedback.js";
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
  /** For a rule that reacts to feedback: what it reads as `event.feedback`, such as the mail's `recordId`. */
  feedback?: Partial<About>;
}

const SOME_MAIL = { operationId: "", rule: "", step: "email", key: "", recipient: "", recordId: null, reaction: false };

/** The events in a sample, as the ingress would store them. */
export function readSample(source: Source, tenant: string, sample: SampleEvent): StoredEvent[] {
  const now = Date.now();
  const id = sample.id ?? newEventId();
  const time = sample.time?.getTime() ?? now;
  const payload = sample.payload ?? source.sample({ id, type: sample.type ?? "", time });
  const body = Buffer.from(stringifyJson(payload));
  const plain = { url: "/", headers: { "content-type": "application/json" }, body };
  const sent = sample.type === undefined ? plain : source.frame({ ...plain, id, type: sample.type, time });
  const { events } = source.read({ ...sent, method: "POST", receivedAt: now });

  // A sample often lacks what only the ingress needs, such as an id that comes in a header.
  const sketch = (cause: string): Pick<SourceEvent, "id" | "type" | "resource" | "time" | "payload" | "feedback"> => {
    const type = sample.type ?? (isObject(payload) ? payload.type : undefined);
    if (typeof type !== "string")
      throw new ConfigError(`Give the event's type, since its payload does not (${cause}).`);
    return { id, type, resource: id, time: undefined, payload: body, feedback: undefined };
  };

  return events.map((read) => {
    const event = "cause" in read ? sketch(read.cause) : read;
    const [providerId, type] = [sample.id ?? event.id, sample.type ?? event.type];
    const [report] = event.feedback ?? [];
    return {
      id: eventId(tenant, sample.source, providerId),
      tenant,
      source: sample.source,
      providerId,
      type,
      resource: event.resource,
      occurredAt: sample.time?.getTime() ?? event.time ?? now,
      late: sample.late ?? false,
      isFeedback: report !== undefined || source.isFeedback(type),
      about: report && {
        ...SOME_MAIL,
        kind: report.kind,
        bounce: report.bounce,
        category: report.category,
        ...sample.feedback,
      },
      payload: event.payload,
    };
  });
}
