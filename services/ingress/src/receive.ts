import { brotliDecompressSync, unzipSync } from "node:zlib";
import type { Exchange, Exchanges } from "./exchanges.js";
import { Refused } from "./refusal.js";

const NOTHING = Buffer.alloc(0);
const INFLATERS = new Map([
  ["gzip", unzipSync],
  ["x-gzip", unzipSync],
  ["deflate", unzipSync],
  ["br", brotliDecompressSync],
]);

/** Reads the request's bytes, under the size limit and the bound on memory. */
export function receive(exchange: Exchange, exchanges: Exchanges, limit: number): Promise<Buffer> {
  const { request } = exchange;
  const declared = Number(request.headers["content-length"] ?? limit);
  if (declared > limit) return Promise.reject(tooLarge("body", limit));
  return new Promise((resolve, reject) => {
    let space: Buffer = NOTHING;
    // One growing buffer, since a list of one-byte chunks would weigh a hundred times its content.
    const append = (chunk: Buffer): void => {
      const length = exchange.bytes + chunk.length;
      if (length > limit) throw tooLarge("body", limit);
      if (length > space.length) {
        const size = exchange.bytes === 0 ? length : Math.min(declared, 2 * length);
        exchanges.hold(exchange, size - space.length);
        space = exchange.bytes === 0 ? chunk : Buffer.concat([space], size);
      }
      if (space !== chunk) chunk.copy(space, exchange.bytes);
      exchange.bytes = length;
    };
    request.on("data", (chunk: Buffer) => {
      try {
        append(chunk);
      } catch (refused) {
        space = NOTHING;
        request.removeAllListeners("data");
        reject(refused);
      }
    });
    request.on("end", () => {
      // Once it is refused, part of the body has been dropped.
      if (!exchanges.isOpen(exchange)) return;
      exchange.receivedAt = Date.now();
      exchange.body = space.length === exchange.bytes ? space : space.subarray(0, exchange.bytes);
      resolve(exchange.body);
    });
    request.on("error", () => reject(new Refused("aborted", "the connection closed before the body ended")));
  });
}

/** Undoes `Content-Encoding`, stopping as soon as the result is over the limit. */
export function inflate(bytes: Buffer, contentEncoding: string | undefined, limit: number): Buffer {
  const encoding = contentEncoding?.trim().toLowerCase();
  // Some senders put their charset in this header.
  if (!encoding || /^(identity|utf-?8)$/.test(encoding)) return bytes;
  const inflater = INFLATERS.get(encoding);
  if (!inflater) throw new Refused("unknown-encoding", "the content encoding is not one of gzip, deflate and br");
  try {
    return inflater(bytes, { maxOutputLength: limit });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE") throw tooLarge("inflated body", limit);
    throw new Refused("bad-encoding", `the body is not valid ${encoding}`);
  }
}

function tooLarge(what: string, limit: number): Refused {
  return new Refused("too-large", `the ${what} is larger than the limit of ${limit} bytes`);
}
