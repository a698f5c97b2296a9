import { serve, type Incoming, type Listening, type Outgoing } from "./server.js";

/** An event that a provider has had, whether or not its webhook arrived. */
export interface Archived {
  id: string;
  type: string;
  /** Unix milliseconds. */
  time: number;
  payload: object;
  /** Stripe's connected account. */
  account?: string;
  /** GitHub lists a redelivery beside the first delivery, under the same id. */
  redelivery?: boolean;
}

export interface FakeArchive extends Listening {
  /** By API key. Any other key is refused. */
  events: Map<string, Archived[]>;
  requests: Incoming[];
  /** Called before each request. What it gives is the answer. */
  onRequest: ((request: Incoming) => Outgoing | undefined) | undefined;
}

type Wire = (request: Incoming, newestFirst: Archived[]) => Outgoing | undefined;

/** Stripe's `GET /v1/events`. */
export function startStripeArchive(): Promise<FakeArchive> {
  return startArchive(({ path, query, headers }, all) => {
    if (path !== "/v1/events") return undefined;
    const [from, to] = [Number(query.get("created[gte]") ?? 0), Number(query.get("created[lte]") ?? Infinity)];
    const events = all.filter(({ time, account }) => {
      const created = Math.floor(time / 1000);
      return created >= from && created <= to && account === headers["stripe-account"];
    });
    const { page, has_more } = pageAfter(events, query.get("starting_after"), query.get("limit") ?? "10");
    return { status: 200, body: { object: "list", url: path, has_more, data: page.map(({ payload }) => payload) } };
  });
}

/** Resend's `GET /webhooks/{id}/events`, and each event. */
export function startResendArchive(): Promise<FakeArchive> {
  const summary = ({ id, type, time }: Archived): object => ({ id, type, created_at: iso(time), status: "failed" });
  return startArchive(({ path, query }, events) => {
    const [known, id] = /^\/webhooks\/[^/]+\/events(?:\/([^/]+))?$/.exec(path) ?? [];
    if (!known) return undefined;
    if (id === undefined) {
      const { page, has_more } = pageAfter(events, query.get("after"), query.get("limit") ?? "20");
      return { status: 200, body: { object: "list", has_more, data: page.map(summary) } };
    }
    const event = events.find((one) => one.id === id);
    return event && { status: 200, body: { object: "webhook_event", ...summary(event), payload: event.payload } };
  });
}

/** GitHub's deliveries of a webhook, whose ids are past 2^53. */
export function startGithubArchive(): Promise<FakeArchive> {
  return startArchive(({ path, query, headers }, events) => {
    const [known, id] = /^\/repos\/[^/]+\/[^/]+\/hooks\/\d+\/deliveries(?:\/(\d+))?$/.exec(path) ?? [];
    if (!known) return undefined;
    const deliveries = events.map((event, index) => ({ id: String(2n ** 61n + BigInt(events.length - index)), event }));
    const summary = ({
      id,
      event: { id: guid, type, time, redelivery = false },
    }: (typeof deliveries)[number]): object => {
      const [event, action = null] = type.split(".");
      return { id: BigInt(id), guid, event, action, redelivery, delivered_at: iso(time), status_code: 503 };
    };
    if (id !== undefined) {
      const one = deliveries.find((delivery) => delivery.id === id);
      return one && { status: 200, body: { ...summary(one), request: { headers: {}, payload: one.event.payload } } };
    }
    const { page, has_more } = pageAfter(deliveries, query.get("cursor"), query.get("per_page") ?? "30");
    const link = `<http://${headers.host}${path}?per_page=${page.length}&cursor=${page.at(-1)?.id}>; rel="next"`;
    return { status: 200, body: page.map(summary), headers: has_more ? { link } : undefined };
  });
}

async function startArchive(wire: Wire): Promise<FakeArchive> {
  const fake: Omit<FakeArchive, keyof Listening> = { events: new Map(), requests: [], onRequest: undefined };
  const server = await serve(0, (request) => {
    fake.requests.push(request);
    const events = fake.events.get(request.headers.authorization?.replace(/^Bearer /, "") ?? "");
    if (!events) return { status: 401, body: { message: "Bad credentials" } };
    const newestFirst = events.toReversed().sort((a, b) => b.time - a.time);
    return fake.onRequest?.(request) ?? wire(request, newestFirst) ?? { status: 404, body: { message: "Not found" } };
  });
  return Object.assign(fake, server);
}

function pageAfter<Item extends { id: string }>(
  items: Item[],
  after: string | null,
  limit: string,
): { page: Item[]; has_more: boolean } {
  if (!(Number(limit) >= 1 && Number(limit) <= 100)) throw new Error("The limit must be from 1 to 100.");
  const start = items.findIndex(({ id }) => id === after) + 1;
  return { page: items.slice(start, start + Number(limit)), has_more: start + Number(limit) < items.length };
}

function iso(time: number): string {
  return new Date(time).toISOString();
}
