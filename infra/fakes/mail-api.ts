import { hash, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import {
  PostOffice,
  type PostOfficeOptions,
  type RefusalFault,
  type SendRequest,
  type Submitted,
} from "./post-office.js";
import { HANG_UP, serve, type Incoming, type Listening, type Outgoing, type Response } from "./server.js";

/** How one provider's HTTP API speaks. */
export interface Wire {
  /** The key that a request carries. */
  key(request: Incoming): string | undefined;
  /** The mail in a request to send, one for each recipient. Undefined for any other request. Throws on a bad one. */
  read(request: Incoming): Submitted[] | undefined | Promise<Submitted[] | undefined>;
  /** Spells a message id, where that is more than a UUID. */
  idOf?(unique: string): string;
  accepted(ids: string[], request: Incoming): Outgoing;
  refusals: Record<RefusalFault, Outgoing>;
  /** Its answers to a key whose first request is still running, or had another body. Absent when it has no keys. */
  conflicts?: { running: Outgoing; changed: Outgoing };
  /** Whether it sends `RateLimit-*` headers. */
  rateHeaders?: boolean;
  /** Answers every request that is not a send. */
  query(request: Incoming, office: PostOffice): Outgoing | undefined;
}

export interface MailApiOptions extends PostOfficeOptions {
  /** The only key that it takes. Any key by default. */
  apiKey?: string;
  /** Requests allowed in each second. No limit by default. */
  perSecond?: number;
  /** How long a send takes. */
  latencyMs?: number;
  /** Called before each request that is not a send. What it gives is the answer. */
  onQuery?(request: Incoming): Outgoing | undefined;
}

export type FakeMailApi = PostOffice & Listening;

/** What is kept under an idempotency key. Ids are made from `first`, so that a million keys stay small. */
interface Kept {
  body: string;
  first: number | undefined;
}

export async function startMailApi(wire: Wire, options: MailApiOptions): Promise<FakeMailApi> {
  const office = new PostOffice(options);
  const keys = new Map<string, Kept>();
  const takeTurn = rateLimit(options);
  const idPrefix = randomUUID().slice(0, 24);
  const idOf = (number: number): string => (wire.idOf ?? String)(idPrefix + number.toString(16).padStart(12, "0"));

  async function handle(incoming: Incoming): Promise<Response> {
    const mails = await wire.read(incoming);
    const key = wire.conflicts && incoming.headers["idempotency-key"]?.toString();
    const request = mails && office.begin(incoming.path, mails, key);
    const turn = takeTurn();

    let response: Response;
    if (!isAuthorized(incoming)) response = wire.refusals["bad-key"];
    else if (turn?.allowed === false) response = limited();
    else if (request) response = await send(request, incoming);
    else response = options.onQuery?.(incoming) ?? wire.query(incoming, office) ?? NOT_FOUND;

    if (request) office.end(request, response === HANG_UP ? undefined : response.status);
    if (response === HANG_UP || !turn || !wire.rateHeaders) return response;
    return { ...response, headers: { ...turn.headers, ...response.headers } };
  }

  function isAuthorized(incoming: Incoming): boolean {
    const key = wire.key(incoming);
    return Boolean(key) && (options.apiKey ?? key) === key;
  }

  function limited(): Outgoing {
    office.counts.limited++;
    return wire.refusals["rate-limit"];
  }

  async function send(request: SendRequest, incoming: Incoming): Promise<Response> {
    const fault = (request.fault = office.faults.next(request));
    switch (fault) {
      case "hang-up":
        return HANG_UP;
      case "rate-limit":
        return limited();
      case "defer":
      case "refuse":
      case "bad-key":
      case "quota":
      case "error":
        return wire.refusals[fault];
      default: {
        const answer = await accept(request, incoming);
        if (fault === "accept-then-stall") await office.faults.stall();
        if (fault === "accept-then-error") return wire.refusals.error;
        return fault === "accept-then-hang-up" ? HANG_UP : answer;
      }
    }
  }

  async function accept({ idempotencyKey: key, mails, fault }: SendRequest, incoming: Incoming): Promise<Outgoing> {
    const answer = (first: number): Outgoing =>
      wire.accepted(
        mails.map((_, index) => idOf(first + index)),
        incoming,
      );
    const kept: Kept = { body: key ? hash("md5", incoming.body, "base64") : "", first: undefined };
    const earlier = key ? keys.get(key) : undefined;
    if (earlier && wire.conflicts) {
      if (earlier.body !== kept.body) return wire.conflicts.changed;
      if (earlier.first === undefined) return wire.conflicts.running;
      office.counts.replayed++;
      return answer(earlier.first);
    }
    if (key) keys.set(key, kept);

    if (fault === "stall") await office.faults.stall();
    if (options.latencyMs) await sleep(options.latencyMs);
    const first = (kept.first = office.counts.delivered);
    mails.forEach((mail, index) => office.deliver(mail, idOf(first + index)));
    return answer(first);
  }

  return Object.assign(office, await serve(options.port ?? 0, handle));
}

const NOT_FOUND: Outgoing = { status: 404, body: { statusCode: 404, name: "not_found", message: "Not found" } };

/** A window of one second that opens at the first request after the last one closed. */
function rateLimit(options: MailApiOptions): () => { allowed: boolean; headers: Record<string, string> } | undefined {
  let closesAt = 0;
  let used = 0;
  return () => {
    const limit = options.perSecond;
    if (!limit) return undefined;
    if (Date.now() >= closesAt) [closesAt, used] = [Date.now() + 1000, 0];
    const headers = {
      "ratelimit-limit": String(limit),
      "ratelimit-remaining": String(Math.max(0, limit - ++used)),
      "ratelimit-reset": "1",
    };
    return { allowed: used <= limit, headers };
  };
}

export function ok(body: unknown): Outgoing {
  return { status: 200, body };
}

export function bearerKey({ headers }: Incoming): string | undefined {
  return /^Bearer (\S+)$/.exec(headers.authorization ?? "")?.[1];
}

/** Throws as a provider refuses a mail that lacks one of these. */
export function requireFields(fields: Record<string, unknown>): void {
  for (const name in fields) if (!fields[name]) throw new Error(`Missing \`${name}\` field.`);
}
