import { crc32c } from "@node-rs/crc32";

/** The most bytes that a record takes beside its key and value, and those of a batch and its partition. */
const RECORD_OVERHEAD = 24;
const BATCH_OVERHEAD = 69;

export interface ProduceRequest {
  acks: number;
  timeout: number;
  topicData: {
    topic: string;
    partitions: { partition: number; messages: { key: string; value: Buffer | null }[] }[];
  }[];
}

/**
 * The body of a Produce request, versions 3 to 8, with no transaction, headers or compression. kafkajs's own encoder
 * copies each record seven times and sums it in JavaScript, which costs the ingress a fifth of its time.
 */
export function encodeProduce({ acks, timeout, topicData }: ProduceRequest): Buffer {
  let most = 12;
  for (const { topic, partitions } of topicData) {
    most += 6 + Buffer.byteLength(topic) + partitions.length * BATCH_OVERHEAD;
    for (const { messages } of partitions) {
      for (const { key, value } of messages) most += RECORD_OVERHEAD + 3 * key.length + (value?.length ?? 0);
    }
  }
  const bytes = Buffer.allocUnsafe(most);
  let at = bytes.writeInt16BE(-1, 0); // No transactional id.
  at = bytes.writeInt16BE(acks, at);
  at = bytes.writeInt32BE(timeout, at);
  at = bytes.writeInt32BE(topicData.length, at);
  for (const { topic, partitions } of topicData) {
    at = bytes.writeInt16BE(Buffer.byteLength(topic), at);
    at = bytes.writeInt32BE(partitions.length, at + bytes.write(topic, at));
    for (const { partition, messages } of partitions) {
      const start = bytes.writeInt32BE(partition, at) + 4;
      at = writeBatch(bytes, start, messages);
      bytes.writeInt32BE(at - start, start - 4);
    }
  }
  return bytes.subarray(0, at);
}

function writeBatch(bytes: Buffer, start: number, messages: readonly { key: string; value: Buffer | null }[]): number {
  const now = BigInt(Date.now());
  const summed = start + 21;
  bytes.fill(0, start, summed + 2); // Base offset, length, leader epoch, magic, sum and attributes.
  bytes.writeInt8(2, start + 16);
  let at = bytes.writeInt32BE(messages.length - 1, summed + 2);
  at = bytes.writeBigInt64BE(now, bytes.writeBigInt64BE(now, at));
  bytes.fill(0xff, at, at + 14); // No producer id, epoch or sequence.
  at = bytes.writeInt32BE(messages.length, at + 14);
  messages.forEach(({ key, value }, index) => {
    const keyBytes = Buffer.byteLength(key);
    const valueBytes = value?.length ?? -1;
    const sizes = varintSize(index) + varintSize(keyBytes) + varintSize(valueBytes);
    at = writeVarint(bytes, at, 3 + sizes + keyBytes + Math.max(0, valueBytes));
    at = writeVarint(bytes, bytes.writeInt16BE(0, at), index); // After the attributes and the time's delta.
    at = writeVarint(bytes, at, keyBytes);
    at = writeVarint(bytes, at + bytes.write(key, at), valueBytes);
    at = bytes.writeInt8(0, at + (value?.copy(bytes, at) ?? 0)); // No headers.
  });
  bytes.writeInt32BE(at - start - 12, start + 8);
  bytes.writeUInt32BE(crc32c(bytes.subarray(summed, at)), summed - 4);
  return at;
}

function zigzag(value: number): number {
  return (value << 1) ^ (value >> 31);
}

function varintSize(value: number): number {
  return Math.ceil((32 - Math.clz32(zigzag(value) | 1)) / 7);
}

function writeVarint(bytes: Buffer, start: number, value: number): number {
  let at = start;
  let rest = zigzag(value);
  for (; rest > 0x7f; rest >>>= 7) bytes[at++] = (rest & 0x7f) | 0x80;
  bytes[at] = rest;
  return at + 1;
}
