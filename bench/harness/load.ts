// The load generator shares the cores with what it measures, so it only writes ready-made bytes to sockets.
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Signed } from "@oncepost/core/sources/sign";
import type { Orders } from "./orders.ts";
import { now, PATIENCE_MS } from "./time.ts";

const CONNECTIONS = 256;
const RETRY_MS = 100;
const PART = 50_000;

export function requestBytes({ url, headers, body }: Signed): Buffer {
  const { pathname, search, host } = new URL(url, "http://127.0.0.1");
  const lines = Object.entries({ host, ...headers, "content-length": body.length }).map((pair) => pair.join(": "));
  return Buffer.concat([Buffer.from(`POST ${pathname}${search} HTTP/1.1\r\n${lines.join("\r\n")}\r\n\r\n`), body]);
}

const readBuffer = Buffer.alloc(65_536);

/** One request at a time, on a socket that is opened again if the server closes it. */
class Connection {
  readonly #port: number;
  #socket: Socket | undefined;
  #received = "";
  #answered: ((answer: string) => void) | undefined;

  constructor(port: number) {
    this.#port = port;
  }

  open(): Socket {
    const onread = { buffer: readBuffer, callback: (length: number) => this.#read(length) };
    this.#received = "";
    return (this.#socket = connect({ host: "127.0.0.1", port: this.#port, noDelay: true, onread })
      .on("error", () => undefined)
      .on("close", () => {
        this.#socket = undefined;
        this.#answered?.("");
      }));
  }

  /** Gives the whole answer, or nothing after a hang-up. */
  post(request: Buffer): Promise<string> {
    (this.#socket ?? this.open()).write(request);
    return new Promise((resolve) => (this.#answered = resolve));
  }

  close(): void {
    this.#socket?.destroy();
  }

  #read(length: number): boolean {
    const text = (this.#received += readBuffer.toString("latin1", 0, length));
    const bodyAt = text.indexOf("\r\n\r\n") + 4;
    const declared = /content-length: (\d+)/i.exec(text)?.[1];
    if (bodyAt > 3 && (declared ? text.length >= bodyAt + Number(declared) : text.endsWith("\r\n0\r\n\r\n"))) {
      this.#received = "";
      this.#answered?.(text);
    }
    return true;
  }
}

export interface Posted {
  startedAt: number;
  endedAt: number;
  /** Requests that were made again after a 503 or a hang-up, as a provider would. */
  retries: number;
}

/** Posts each request until it is answered 200, as fast as the server answers. */
export async function flood(port: number, requests: Buffer[], width = CONNECTIONS): Promise<Posted> {
  const connections = Array.from({ length: width }, () => new Connection(port));
  let [next, seen, retries] = [0, -1, 0];
  let watchdog: NodeJS.Timeout | undefined;
  const stuck = new Promise((_, reject) => {
    watchdog = setInterval(() => (seen === next ? reject(new Error("no answers")) : (seen = next)), PATIENCE_MS);
  });
  const work = async (connection: Connection): Promise<void> => {
    while (next < requests.length) {
      const again = await deliver(connection, requests[next++]!);
      retries += again;
    }
  };
  try {
    await Promise.all(connections.map((connection) => once(connection.open(), "connect")));
    const startedAt = now();
    await Promise.race([Promise.all(connections.map(work)), stuck]);
    return { startedAt, endedAt: now(), retries };
  } finally {
    next = requests.length;
    clearInterval(watchdog);
    for (const connection of connections) connection.close();
  }
}

/** Signs and posts a part at a time, to bound memory and the age of signatures. Gives the time spent posting. */
export async function floodInParts(
  port: number,
  { first, count }: Orders,
  sign: (part: Orders) => Buffer[],
): Promise<number> {
  let milliseconds = 0;
  for (let done = 0; done < count; done += PART) {
    const { startedAt, endedAt } = await flood(
      port,
      sign({ first: first + done, count: Math.min(PART, count - done) }),
    );
    milliseconds += endedAt - startedAt;
  }
  return milliseconds;
}

/** Posts on a schedule, whether or not earlier requests were answered, until `stop`. Gives when each was written. */
export async function pace(port: number, requests: Buffer[], rate: number, stop?: () => boolean): Promise<number[]> {
  const idle: Connection[] = [];
  const sentAt: number[] = [];
  const answers: Promise<unknown>[] = [];
  const start = now();
  for (const [index, request] of requests.entries()) {
    await sleep(Math.max(0, start + (index * 1000) / rate - now()));
    if (stop?.()) break;
    const connection = idle.pop() ?? new Connection(port);
    sentAt.push(now());
    const answer = deliver(connection, request).finally(() => idle.push(connection));
    answer.catch(() => undefined); // It is awaited below.
    answers.push(answer);
  }
  await Promise.all(answers).finally(() => idle.forEach((connection) => connection.close()));
  return sentAt;
}

/** Gives how many retries it took. */
async function deliver(connection: Connection, request: Buffer): Promise<number> {
  for (let retries = 0; ; retries++) {
    const answer = await connection.post(request);
    if (answer.startsWith("200", 9)) return retries;
    if ((answer && !answer.startsWith("503", 9)) || retries > PATIENCE_MS / RETRY_MS) {
      throw new Error(
        `a webhook was answered ${answer.slice(9, 12) || "nothing"} ${answer.split("\r\n\r\n")[1] ?? ""}`,
      );
    }
    await sleep(RETRY_MS);
  }
}
