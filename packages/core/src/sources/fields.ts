import { isObject } from "../json.js";
import type { Untyped } from "../rules/rule.js";
import type { Delivery } from "./source.js";

/** The last millisecond of the year 9999. */
const LATEST = 253_402_300_799_999;
/** As seconds this is the year 5138, and as milliseconds 1973. */
const SECONDS_END = 1e11;
/** ISO 8601 and RFC 2822. Date.parse would make a date of almost anything. */
const DATE = /^\d{4}-\d\d-\d\d|^(\w{3}, )?\d\d? \w{3} \d{4} /;
const MAX_ITEMS = 1000;

/** Where a value is: at a dotted path of the payload, in a header, from a function, or the first of several. */
export type Field<Payload = Untyped> =
  string | { header: string } | ((payload: Payload, delivery: Delivery) => unknown) | readonly Field<Payload>[];

export type Getter = (payload: unknown, delivery: Delivery) => string | undefined;

export function getter(field: Field | undefined): Getter {
  if (field === undefined) return () => undefined;
  if (typeof field === "function") {
    return (payload, delivery) => {
      try {
        return text(field(payload, delivery));
      } catch {
        // A function written for one type of event meets every other type too.
        return undefined;
      }
    };
  }
  if (typeof field === "string") {
    const path = field.split(".");
    return (payload) => text(at(payload, ...path));
  }
  if ("header" in field) {
    const name = field.header.toLowerCase();
    return (_, delivery) => header(delivery, name);
  }
  const getters = field.map(getter);
  return (payload, delivery) => {
    for (const get of getters) {
      const value = get(payload, delivery);
      if (value !== undefined) return value;
    }
    return undefined;
  };
}

/** The single fields that a field is made of. */
export function leaves(field: Field | undefined): Field[] {
  return Array.isArray(field) ? field.flatMap(leaves) : field === undefined ? [] : [field];
}

export function headerName(field: Field | undefined): string | undefined {
  return typeof field === "object" && "header" in field ? field.header.toLowerCase() : undefined;
}

/** The value at a path, or undefined wherever the payload has another shape. */
export function at(value: unknown, ...path: string[]): unknown {
  for (const key of path) value = isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  return value;
}

/** A copy with one value put at a path. */
export function withValue(whole: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  if (key === undefined) return value;
  const changed = { [key]: withValue(at(whole, key), rest, value) };
  return Array.isArray(whole) ? Object.assign([...whole], changed) : { ...(isObject(whole) && whole), ...changed };
}

/** A string or number as text. Anything else, and empty text, counts as absent. */
export function text(value: unknown): string | undefined {
  if (typeof value === "string") return value || undefined;
  return typeof value === "number" || typeof value === "bigint" ? String(value) : undefined;
}

export function textAt(value: unknown, ...path: string[]): string | undefined {
  return text(at(value, ...path));
}

/** The items at a path, where a single value counts as one. No provider's lists of recipients come near the cap. */
export function listAt(value: unknown, ...path: string[]): unknown[] {
  const found = at(value, ...path) ?? [];
  return Array.isArray(found) ? found.slice(0, MAX_ITEMS) : [found];
}

export function header(delivery: Pick<Delivery, "headers">, name: string): string | undefined {
  const value = delivery.headers[name];
  return (Array.isArray(value) ? value.join(", ") : value) || undefined;
}

/** Unix seconds, Unix milliseconds or a spelled date, as Unix milliseconds that Postgres can hold. */
export function timeOf(value: string | undefined): number | undefined {
  if (value === undefined) return undefined;
  const number = Number(value);
  if (Number.isNaN(number) && !DATE.test(value)) return undefined;
  const unix = number < SECONDS_END ? number * 1000 : number;
  // Date.parse would read a time with no zone as this machine's.
  const time = Number.isNaN(number) ? Date.parse(value.replace(/^\d{4}-\d\d-\d\d[T ][\d:.]+$/, "$&Z")) : unix;
  return time > 0 && time <= LATEST ? Math.round(time) : undefined;
}

export function seconds(time: number): number {
  return Math.floor(time / 1000);
}

export function iso(time: number): string {
  return new Date(time).toISOString();
}
