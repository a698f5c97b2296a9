import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { stringifyJson } from "@oncepost/core/json";

export interface Incoming {
  method: string;
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export interface Outgoing {
  status: number;
  /** Sent as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
}

/** Drops the connection with no answer. */
export const HANG_UP = Symbol("hang up");
export type Response = Outgoing | typeof HANG_UP;

export interface Listening {
  url: string;
  close(): Promise<void>;
}

/** A JSON server on loopback. A handler that throws answers 400, as an API does to a request that it cannot read. */
export async function serve(
  port: number,
  handle: (request: Incoming) => Response | Promise<Response>,
): Promise<Listening> {
  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    const chunks: Buffer[] = [];
    const answer = async (): Promise<void> => {
      const { method = "GET", url = "/", headers } = request;
      const [path = "", query] = url.split(/\?(.*)/s);
      let outgoing: Response;
      try {
        outgoing = await handle({
          method,
          path,
          query: new URLSearchParams(query),
          headers,
          body: Buffer.concat(chunks),
        });
      } catch (error) {
        outgoing = { status: 400, body: { name: "validation_error", message: String(error) } };
      }
      if (outgoing === HANG_UP) return void request.socket.destroy();
      const body = outgoing.body === undefined ? "" : stringifyJson(outgoing.body);
      const length = Buffer.byteLength(body);
      response.writeHead(outgoing.status, {
        "content-type": "application/json",
        "content-length": length,
        ...outgoing.headers,
      });
      response.end(body);
    };
    request.on("data", (chunk: Buffer) => chunks.push(chunk)).on("end", () => void answer());
  });
  await once(server.listen({ port, host: "127.0.0.1", backlog: 4096 }), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}
