import { readdirSync, readFileSync } from "node:fs";
import avro from "avsc";

const FOLDER = new URL("../avro/", import.meta.url);
const HEADER_BYTES = 10;
const SLAB_BYTES = 65_536;
const EMPTY_FINGERPRINT = 0xc15d213aa4d7a795n;

export interface Codec<Value> {
  encode(value: Value): Buffer;
  /** Throws an UnknownSchema when a newer release wrote the bytes, and an Error when they are not Avro at all. */
  decode(bytes: Buffer): Value;
}

export class UnknownSchema extends Error {
  override readonly name = "UnknownSchema";
}

/** Every released version of a schema, oldest first. */
export function versions(name: string): avro.Schema[] {
  return readdirSync(FOLDER)
    .filter((file) => file.startsWith(`${name}.`))
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
    .map((file) => JSON.parse(readFileSync(new URL(file, FOLDER), "utf8")) as avro.Schema);
}

/** The marker and CRC-64-AVRO fingerprint that open a single-object encoding. avsc has only cryptographic ones. */
export function header(type: avro.Type): Buffer {
  let crc = EMPTY_FINGERPRINT;
  for (const byte of Buffer.from(JSON.stringify(type.schema()))) {
    crc ^= BigInt(byte);
    for (let bit = 0; bit < 8; bit++) crc = (crc >> 1n) ^ (crc & 1n ? EMPTY_FINGERPRINT : 0n);
  }
  const bytes = Buffer.from([0xc3, 0x01, 0, 0, 0, 0, 0, 0, 0, 0]);
  bytes.writeBigUInt64LE(crc, 2);
  return bytes;
}

/** Avro's single-object encoding: writes the newest version of a schema and reads them all. */
export function codec<Value>(name: string): Codec<Value> {
  const types = versions(name).map((schema) => avro.Type.forSchema(schema));
  const newest = types.at(-1)!;
  const prefix = header(newest);
  const readers = types.map((type) => ({
    prefix: header(type),
    resolver: type === newest ? undefined : newest.createResolver(type),
  }));
  // Records are cut from a larger buffer, since avsc would allocate and clear one for each.
  let slab = Buffer.alloc(0);
  return {
    encode(value) {
      let end = newest.encode(value, slab, HEADER_BYTES);
      if (end < 0) {
        slab = Buffer.allocUnsafe(Math.max(SLAB_BYTES, slab.length - end));
        end = newest.encode(value, slab, HEADER_BYTES);
      }
      const bytes = slab.subarray(0, end);
      slab = slab.subarray(end);
      bytes.set(prefix);
      return bytes;
    },
    decode(bytes) {
      if (bytes.length < HEADER_BYTES || bytes[0] !== 0xc3 || bytes[1] !== 0x01) {
        throw new Error("the record is not in Avro's single-object encoding");
      }
      const reader = readers.find((one) => one.prefix.compare(bytes, 0, HEADER_BYTES) === 0);
      if (!reader) throw new UnknownSchema(`the record has an unknown ${name} schema, ${bytes.toString("hex", 2, 10)}`);
      return newest.fromBuffer(bytes.subarray(HEADER_BYTES), reader.resolver) as Value;
    },
  };
}
