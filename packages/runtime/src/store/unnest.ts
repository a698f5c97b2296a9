import { Sql, withoutNul } from "./sql.js";

const POSTGRES_EPOCH_MS = 946_684_800_000;
const ARRAY_HEADER_BYTES = 20;
/** Below this length, a call into Node costs more than a loop. */
const SHORT_TEXT = 64;
const DASH = 0x2d;
const HEX = Int8Array.from({ length: 128 }, (_, code) =>
  "0123456789abcdef".indexOf(String.fromCharCode(code).toLowerCase()),
);

interface ColumnType<Value> {
  name: string;
  oid: number;
  /** The most bytes that the value can take. */
  most(value: Value): number;
  /** Gives where the value ends. */
  write(value: Value, into: Buffer, at: number): number;
}

export interface Column<Item> {
  type: string;
  encode(items: readonly Item[]): Buffer;
}

type ColumnOf<Value> = <Item>(read: (item: Item, index: number) => Value | null | undefined) => Column<Item>;

/** Arrays go in Postgres's binary format, which spares both sides the quoting and parsing of text. */
function column<Value>(type: ColumnType<Value>): ColumnOf<Value> {
  return (read) => ({ type: type.name, encode: (items) => encodeArray(type, items.map(read)) });
}

function encodeArray<Value>(type: ColumnType<Value>, values: readonly (Value | null | undefined)[]): Buffer {
  let most = ARRAY_HEADER_BYTES + 4 * values.length;
  values.forEach((value) => (most += value === null || value === undefined ? 0 : type.most(value)));
  const bytes = Buffer.allocUnsafe(most);
  // Dimensions, may hold nulls, element type, length, lower bound.
  let at = [1, 1, type.oid, values.length, 1].reduce((end, field) => bytes.writeInt32BE(field, end), 0);
  values.forEach((value) => {
    const absent = value === null || value === undefined;
    const end = absent ? at + 4 : type.write(value, bytes, at + 4);
    bytes.writeInt32BE(absent ? -1 : end - at - 4, at);
    at = end;
  });
  return bytes.subarray(0, at);
}

export const text = column<string>({
  name: "text",
  oid: 25,
  most: (value) => (value.length < SHORT_TEXT ? 3 * value.length : Buffer.byteLength(withoutNul(value))),
  write(value, into, at) {
    let copied = 0;
    for (; value.length < SHORT_TEXT && copied < value.length; copied++) {
      const code = value.charCodeAt(copied);
      if (code === 0 || code > 0x7f) break;
      into[at + copied] = code;
    }
    return at + (copied === value.length ? copied : into.write(withoutNul(value), at));
  },
});

export const uuid = column<string>({
  name: "uuid",
  oid: 2950,
  most: () => 16,
  write(value, into, start) {
    let from = 0;
    let digits = 0;
    for (let at = start; at < start + 16; at++) {
      if (value.charCodeAt(from) === DASH) from++;
      const byte = ((HEX[value.charCodeAt(from++)] ?? -1) << 4) | (HEX[value.charCodeAt(from++)] ?? -1);
      into[at] = byte;
      digits |= byte;
    }
    if (digits < 0 || from !== value.length) throw new TypeError("A UUID column got other text");
    return start + 16;
  },
});

export const bytes = column<Buffer>({
  name: "bytea",
  oid: 17,
  most: (value) => value.length,
  write: (value, into, at) => at + value.copy(into, at),
});

export const bool = column<boolean>({
  name: "boolean",
  oid: 16,
  most: () => 1,
  write: (value, into, at) => into.writeUInt8(Number(value), at),
});

export const int = column<number>({
  name: "bigint",
  oid: 20,
  most: () => 8,
  write: (value, into, at) => into.writeBigInt64BE(BigInt(Math.round(value)), at),
});

/** From Unix milliseconds. */
export const time = column<number>({
  name: "timestamptz",
  oid: 1184,
  most: () => 8,
  write: (value, into, at) => into.writeBigInt64BE(BigInt(Math.round(value) - POSTGRES_EPOCH_MS) * 1000n, at),
});

/** Counts the rows from 1. */
export const nth = int((_, index) => index + 1);

/** Many items as one table named `given`, in their order, so that one statement serves a whole batch. */
export function unnest<Item>(items: readonly Item[], columns: Record<string, Column<NoInfer<Item>>>): Sql {
  const all = Object.entries(columns);
  // In a select list, since in a FROM clause each array would first be copied into a table of its own.
  const after = all.map(
    ([name, { type }], index) => `::${type}[]) as ${name}${index < all.length - 1 ? ", unnest(" : ") as given"}`,
  );
  return new Sql(
    ["(select unnest(", ...after],
    all.map(([, one]) => one.encode(items)),
  );
}

/** Transactions that lock rows in the order of their ids do not deadlock. */
export function byId<Item extends { id: string }>(items: readonly Item[]): Item[] {
  return items.toSorted((a, b) => (a.id < b.id ? -1 : 1));
}
