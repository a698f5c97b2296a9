import { hash } from "node:crypto";
import { describeError } from "../config/error.js";
import { stringifyJson } from "../json.js";
import type { Feedback } from "../projections/feedback.js";
import { parseBody, peek } from "./body.js";
import { getter, text, timeOf } from "./fields.js";
import { keeper } from "./keep.js";
import type { Provider, Report, SourceOptions } from "./provider.js";
import type { Delivery, Reading, Source, SourceEvent, Unreadable } from "./source.js";

const MAX_BATCH = 10_000;
export const MAX_ID_BYTES = 1024;
const UNKNOWN_TYPE = "unknown";

/** Makes a source's `read`. */
export function reader(provider: Provider, options: SourceOptions): Source["read"] {
  const readEvent = eventReader(provider, options);
  const read = (delivery: Delivery, wire: Buffer): Reading => {
    const { value, verbatim } = (provider.parse ?? parseBody)(delivery);
    const payloads = provider.split?.(value, delivery) ?? [value];
    if (payloads.length > MAX_BATCH) throw new Error(`the batch has more than ${MAX_BATCH} events`);
    const events = payloads.map((payload, place) =>
      readEvent(payload, delivery, place, verbatim && payload === value ? delivery.body : undefined),
    );
    return { events, original: options.keep || events[0]?.payload === wire ? undefined : wire };
  };
  return (given, wire) => {
    const delivery = provider.credential ? conceal(given, provider.credential(peek(given))) : given;
    const original = wire && wire !== given.body ? wire : delivery.body;
    try {
      return read(delivery, original);
    } catch (error) {
      return { events: [{ cause: describeError(error), payload: original }], original: undefined };
    }
  };
}

export function sha256(content: Buffer | string): string {
  return hash("sha256", content);
}

type EventReader = (payload: unknown, delivery: Delivery, place: number, verbatim?: Buffer) => SourceEvent | Unreadable;

function eventReader(provider: Provider, options: SourceOptions): EventReader {
  const idOf = getter(provider.id);
  const typeOf = getter(provider.type);
  const timeTextOf = getter(provider.time);
  const versionOf = getter(provider.version);
  const resourceOf = getter([options.resource ?? [], provider.resource ?? []]);
  const accountsOf = accountReader(provider, options);
  const keep = options.keep && keeper(options.keep);

  return (payload, delivery, place, verbatim) => {
    const bytes = verbatim ?? Buffer.from(stringifyJson(payload));
    const givenId = idOf(payload, delivery);
    const givenType = typeOf(payload, delivery);
    const cause = faultIn(givenId, givenType, provider);
    if (cause) return { cause, payload: bytes };

    const suffix = provider.idPerDelivery && place > 0 ? `#${place}` : "";
    const id = givenId ? givenId + suffix : `sha256:${sha256(stringifyJson(payload))}`;
    const type = givenType ?? UNKNOWN_TYPE;
    const time = timeOf(timeTextOf(payload, delivery));
    const reports = provider.reports?.(payload, type) ?? [];
    const isFeedback = reports.length > 0 || provider.isFeedback?.(type);
    return {
      id,
      type,
      time,
      resource: resourceOf(payload, delivery) ?? id,
      version: versionOf(payload, delivery),
      payload: keep ? Buffer.from(stringifyJson(keep(payload))) : bytes,
      fingerprint: provider.fingerprint?.(payload, delivery, type),
      feedback: isFeedback ? reports.map((report) => complete(report, time ?? delivery.receivedAt)) : undefined,
      accounts: accountsOf(payload, delivery),
    };
  };
}

function faultIn(id: string | undefined, type: string | undefined, provider: Provider): string | undefined {
  if (id === undefined && type === undefined && (provider.id || provider.type)) {
    return "the event has neither an id nor a type";
  }
  if (id && Buffer.byteLength(id) > MAX_ID_BYTES) return `the event id is longer than ${MAX_ID_BYTES} bytes`;
  if (type && Buffer.byteLength(type) > MAX_ID_BYTES) return `the event type is longer than ${MAX_ID_BYTES} bytes`;
  return undefined;
}

function accountReader(provider: Provider, { shared }: SourceOptions): (payload: unknown, of: Delivery) => string[] {
  if (!shared) return () => [];
  const get = shared === true ? undefined : getter(shared);
  return (payload, delivery) => {
    const names = get ? [get(payload, delivery)] : (provider.accounts?.(payload, delivery) ?? []);
    return [...new Set(names.flatMap((name) => text(name) ?? []))];
  };
}

function complete(report: Report, eventTime: number): Feedback {
  return {
    kind: report.kind,
    time: report.time ?? eventTime,
    messageId: report.messageId ?? null,
    operationId: report.operationId ?? null,
    recipient: report.recipient ?? null,
    bounce: report.bounce ?? null,
    category: report.category ?? null,
  };
}

function conceal(delivery: Delivery, credential: string | undefined): Delivery {
  // Something short is no credential, and could match other text.
  if (!credential || credential.length < 16) return delivery;
  const body = Buffer.from(delivery.body.toString("latin1").replaceAll(credential, "concealed"), "latin1");
  return { ...delivery, body };
}
