import type { Dispatcher } from "undici";
import { describeError } from "../config/error.js";

export interface WireRequest {
  method: string;
  origin: string;
  /** With its query. It is sent as it is, dots included. */
  path: string;
  headers: Record<string, string>;
  body?: string | Buffer;
  signal: AbortSignal;
}

export interface Answer {
  status: number;
  /** By name in lower case. */
  headers: Record<string, string | string[] | undefined>;
  body: string;
}

export interface Silence {
  status: undefined;
  /** False when no byte of the request can have left. */
  maybeSent: boolean;
  cause: string;
  /** The cause, after whether a connection was made. */
  reason: string;
}

const MOST_BYTES = 64 * 1024 * 1024;
const utf8 = new TextDecoder();
let agent: Dispatcher | undefined;

/** Makes one HTTP request on a kept-alive connection. It never retries, follows no redirect, and never throws. */
export async function callHttp({ signal, ...request }: WireRequest): Promise<Answer | Silence> {
  if (!agent) {
    const { Agent } = await import("undici");
    // The caller's signal is the only deadline.
    agent ??= new Agent({ headersTimeout: 0, bodyTimeout: 0, maxResponseSize: MOST_BYTES });
  }
  const options = { ...request, idempotent: false };
  return new Promise((resolve) => agent?.dispatch(options, new Exchange(signal, resolve)));
}

export function isSuccess({ status }: Answer): boolean {
  return status >= 200 && status < 300;
}

export function header(answer: Answer, name: string): string | undefined {
  const value = answer.headers[name];
  return Array.isArray(value) ? value[0] : value;
}

class Exchange implements Dispatcher.DispatchHandler {
  readonly #signal: AbortSignal;
  readonly #resolve: (result: Answer | Silence) => void;
  readonly #chunks: Buffer[] = [];
  /** Set just before the first byte is written. */
  #started: Dispatcher.DispatchController | undefined;
  #status = 0;
  #headers: Answer["headers"] = {};

  constructor(signal: AbortSignal, resolve: (result: Answer | Silence) => void) {
    this.#signal = signal;
    this.#resolve = resolve;
    signal.addEventListener("abort", this.#abort);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    if (this.#signal.aborted) controller.abort(new Error("the time ran out"));
    else this.#started = controller;
  }

  onResponseStart(_: Dispatcher.DispatchController, status: number, headers: Answer["headers"]): void {
    this.#status = status;
    this.#headers = headers;
  }

  onResponseData(_: Dispatcher.DispatchController, chunk: Buffer): void {
    this.#chunks.push(chunk);
  }

  onResponseEnd(): void {
    this.#finish({ status: this.#status, headers: this.#headers, body: utf8.decode(Buffer.concat(this.#chunks)) });
  }

  onResponseError(_: Dispatcher.DispatchController, error: Error): void {
    this.#fallSilent(describeError(error));
  }

  readonly #abort = (): void => {
    this.#fallSilent("the time ran out");
    this.#started?.abort(new Error("the time ran out"));
  };

  #fallSilent(cause: string): void {
    const maybeSent = this.#started !== undefined;
    this.#finish({
      status: undefined,
      maybeSent,
      cause,
      reason: `${maybeSent ? "no answer" : "could not connect"}: ${cause}`,
    });
  }

  #finish(result: Answer | Silence): void {
    this.#signal.removeEventListener("abort", this.#abort);
    this.#resolve(result);
  }
}
