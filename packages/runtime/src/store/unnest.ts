import { Sql, withoutNul } from "./sql.js";

const POSTGRES_EPOCH_MS = 946_684_800_000;
const ARRAY_HEADER_BYTES = 20;

interface ColumnType<Value> {
  name: string;
  oid: number;
  size(value: Value): number;
  write(value: Value, into: Buffer, at: number): unknown;
}

export interface Column<Item> {
  type: string;
  encode(items: readonly Item[]): Buffer;
}

type ColumnOf<Value> = <Item>(read: (item: Item, index: number) => Value | null | undefined) => Column<Item>;

/** Arrays go in Postgres's binary format, which spares both sides the quoting and parsing of text. */
function column<Value>(type: ColumnType<Value>): ColumnOf<Value> {
  return (read) => ({
    type: type.name,
    encode(items) {
      const values = items.map(read);
      const sizes = values.map((value) => (value === null || value === undefined ? -1 : type.size(value)));
      const bytes = Buffer.allocUnsafe(sizes.reduce((sum, size) => sum + 4 + Math.max(size, 0), ARRAY_HEADER_BYTES));
      // Dimensions, may hold nulls, element type, length, lower bound.
      [1, 1, type.oid, items.length, 1].forEach((field, index) => bytes.writeInt32BE(field, 4 * index));
      let at = ARRAY_HEADER_BYTES;
      sizes.forEach((size, index) => {
        at = bytes.writeInt32BE(size, at);
        if (size <= 0) return;
        type.write(values[index]!, bytes, at);
        at += size;
      });
      return bytes;
    },
  });
}

export const text = column<string>({
  name: "text",
  oid: 25,
  size: (value) => Buffer.byteLength(withoutNul(value)),
  write: (value, into, at) => into.write(withoutNul(value), at),
});

export const uuid = column<string>({
  name: "uuid",
  oid: 2950,
  size: () => 16,
  write(value, into, at) {
    if (into.write(value.replaceAll("-", ""), at, 16, "hex") !== 16)
      throw new TypeError("A UUID column got other text");
  },
});

export const bytes = column<Buffer>({
  name: "bytea",
  oid: 17,
  size: (value) => value.length,
  write: (value, into, at) => into.set(value, at),
});

export const bool = column<boolean>({
  name: "boolean",
  oid: 16,
  size: () => 1,
  write: (value, into, at) => into.writeUInt8(Number(value), at),
});

export const int = column<number>({
  name: "bigint",
  oid: 20,
  size: () => 8,
  write: (value, into, at) => into.writeBigInt64BE(BigInt(Math.round(value)), at),
});

/** From Unix milliseconds. */
export const time = column<number>({
  name: "timestamptz",
  oid: 1184,
  size: () => 8,
  write: (value, into, at) => into.writeBigInt64BE(BigInt(Math.round(value) - POSTGRES_EPOCH_MS) * 1000n, at),
});

/**
 * Many items as one table named `given`, so that one statement serves a whole batch. Its columns have the given names,
 * and `nth` counts the rows from 1.
 */
export function unnest<Item>(items: readonly Item[], columns: Record<string, Column<NoInfer<Item>>>): Sql {
  const all = Object.values(columns);
  const close = `) with ordinality as given (${Object.keys(columns).join(", ")}, nth)`;
  return new Sql(
    ["unnest(", ...all.map(({ type }, index) => `::${type}[]${index < all.length - 1 ? ", " : close}`)],
    all.map((one) => one.encode(items)),
  );
}

/** Transactions that lock rows in the order of their ids do not deadlock. */
export function byId<Item extends { id: string }>(items: readonly Item[]): Item[] {
  return items.toSorted((a, b) => (a.id < b.id ? -1 : 1));
}
