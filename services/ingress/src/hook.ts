import { describeError } from "@oncepost/core/config/error";
import { valuesOf, type Secrets } from "@oncepost/core/config/secrets";
import { authenticate } from "@oncepost/core/sources/authenticate";
import { header } from "@oncepost/core/sources/fields";
import type { Answer, Delivery, Source } from "@oncepost/core/sources/source";
import type { Arrival } from "@oncepost/runtime/envelopes";
import type { PlainRoute, Service } from "@oncepost/runtime/service/service";
import type { Envelope } from "@oncepost/schemas/event";
import type { Capture } from "./capture.js";
import { hookPath, ownersIn, secretsAt, sourceAt, type HookPath } from "./endpoint.js";
import { jsonAnswer, type Exchange, type Exchanges } from "./exchanges.js";
import { inflate, receive } from "./receive.js";
import { Refused } from "./refusal.js";

/** `POST /hooks/{tenant}/{source}`, on plain node:http because it is the hottest path. */
export function hookRoute(service: Service, exchanges: Exchanges, capture: Capture): PlainRoute {
  const limit = service.config.maxBodyBytes;

  async function deliver(exchange: Exchange, path: HookPath): Promise<Answer> {
    const { method = "", url = "", headers } = exchange.request;
    const source = sourceAt(service, path);
    exchange.source = path.source;
    const wire = await receive(exchange, exchanges, limit);
    await endOfTurn();
    const secrets = await secretsAt(service, path, source);
    exchange.tenant = path.tenant ?? "";

    const body = inflate(wire, headers["content-encoding"], limit);
    if (body !== wire) exchanges.hold(exchange, body.length);
    const received: Delivery = { method, url, headers, body, receivedAt: exchange.receivedAt };
    const greeting = source.greet?.(received, valuesOf(secrets));
    if (greeting) return greeting;
    if (method !== "POST" && !source.methods?.includes(method)) throw new Refused("method", "webhooks must be posted");

    const delivery = source.prepare ? await source.prepare(received) : received;
    const secret = await verify(source, delivery, secrets, body === wire ? undefined : wire);
    const handshake = source.handshake && (await source.handshake(delivery));
    if (handshake) return handshake;

    // Only now, so that strangers can neither make spans nor choose what is sampled.
    exchange.stage = service.tracing?.start("delivery", header(received, "traceparent"), exchange.receivedAt);
    const reading = source.read(delivery, body);
    const arrival: Arrival = {
      tenant: path.tenant ?? (await ownersIn(service, path, reading)),
      source: path.source,
      deliveryId: exchange.id,
      origin: "webhook",
      secret,
      trace: exchange.stage?.traceparent,
    };
    const stored = await capture.store(reading, arrival, received);
    logStored(service, exchange, secret, stored);
    return acknowledge(source, exchange, stored);
  }

  return (request, response) => {
    const path = hookPath(request.url ?? "");
    if (!path) return false;
    const exchange = exchanges.open(request, response);
    deliver(exchange, path).then(
      (answer) => exchanges.accept(exchange, answer),
      (error: unknown) => exchanges.refuse(exchange, error instanceof Refused ? error : ourFault(error)),
    );
    return true;
  };
}

/** Gives the name of the secret that verified the delivery. */
async function verify(source: Source, delivery: Delivery, secrets: Secrets, compressed?: Buffer): Promise<string> {
  try {
    const verdict = await authenticate(source, delivery, secrets);
    if ("secret" in verdict) return verdict.secret;
    // Senders differ on whether they sign before or after they compress. A scheme that parses the body gets no second
    // try, since compressed bytes can parse as one message and inflate to another.
    if (compressed && source.signs === "bytes" && verdict.cause === "mismatch")
      return await verify(source, { ...delivery, body: compressed }, secrets);
    throw new Refused(verdict.cause, verdict.detail, { secrets: verdict.tried });
  } catch (error) {
    if (error instanceof Refused) throw error;
    throw new Refused("cannot-verify", "the signature cannot be checked just now", { fault: describeError(error) });
  }
}

function acknowledge(source: Source, { id }: Exchange, stored: readonly Envelope[]): Answer {
  const unreadable = stored.filter((envelope) => envelope.unreadable !== null);
  const [first] = unreadable;
  if (!first) return source.acknowledgement ?? jsonAnswer({ delivery: id, events: stored.length });
  const events = stored.length - unreadable.length;
  return jsonAnswer({ delivery: id, events, deadLetters: unreadable.length, cause: first.unreadable });
}

/** The event is logged by our digest of its id, since a provider's own ids and resources can be addresses. */
function logStored({ log }: Service, exchange: Exchange, secret: string, stored: readonly Envelope[]): void {
  const { id: delivery, source, bytes } = exchange;
  const [first] = stored;
  const { tenant = exchange.tenant, type, id: event } = first ?? {};
  const unreadable = first?.unreadable ?? undefined;
  log.info(
    { delivery, tenant, source, bytes, verified: secret, events: stored.length, type, event, unreadable },
    "stored",
  );
}

function ourFault(error: unknown): Refused {
  return new Refused("unavailable", "the delivery cannot be handled just now", { fault: describeError(error) });
}

let turn: Promise<void> | undefined;

/** Deliveries that came together then take each step together, while its code is in the CPU's cache. */
function endOfTurn(): Promise<void> {
  return (turn ??= new Promise((resolve) => setImmediate(() => resolve((turn = undefined)))));
}
