import { ConfigError } from "../config/error.js";
import { readTime } from "../effects/mailers/status.js";
import { stringifyJson } from "../json.js";
import type { Untyped } from "../rules/rule.js";
import type { Archive, Listed, Listing } from "./archive.js";
import { ofTenant, Reader, type ArchiveOptions, type OfTenant } from "./reader.js";

const NO_LIST = { events: [], next: null };

/** Stripe's snapshot events, which it keeps for 30 days. On a shared source, those of each connected account. */
export function stripe(options: ArchiveOptions): Archive {
  const reader = new Reader("Stripe", options, { baseUrl: "https://api.stripe.com", perSecond: 10 });
  return {
    ...traits("stripe", options),
    byAccount: true,
    async list(listing) {
      const { since, until, page, account, signal } = listing;
      const key = await ofTenant(options.apiKey, listing);
      if (key === undefined) return NO_LIST;
      // Not filtered by delivery_success, which would miss what another endpoint took and ours did not.
      const query = queryOf({
        "created[gte]": String(Math.floor(since / 1000)),
        "created[lte]": String(Math.floor(until / 1000)),
        limit: "100",
        starting_after: page,
      });
      const { json } = await reader.get(
        `/v1/events?${query}`,
        key,
        signal,
        account ? { "stripe-account": account } : {},
      );
      const events = (json.data as Untyped[]).map((event) => ({
        id: event.id,
        type: event.type,
        time: readTime(event.created),
        fetch: async () => ({ body: bytesOf(account ? { account, ...event } : event), headers: {} }),
      }));
      return within(listing, events, json.has_more ? events.at(-1)?.id : null);
    },
  };
}

export interface GithubArchiveOptions extends ArchiveOptions {
  /** The webhook's path in the API: `repos/OWNER/REPO/hooks/ID`, `orgs/ORG/hooks/ID` or `app/hook`. */
  hook: OfTenant<string>;
}

/** The deliveries of one GitHub webhook, which it keeps for 3 days. */
export function github(options: GithubArchiveOptions): Archive {
  const reader = new Reader("GitHub", options, { baseUrl: "https://api.github.com", perSecond: 5 });
  const own = { accept: "application/vnd.github+json", "x-github-api-version": "2022-11-28" };
  if (typeof options.hook !== "function") deliveriesPath(options.hook);
  return {
    ...traits("github", options, options.hook),
    async list(listing) {
      const [key, hook] = await Promise.all([ofTenant(options.apiKey, listing), ofTenant(options.hook, listing)]);
      if (key === undefined || hook === undefined) return NO_LIST;
      const path = deliveriesPath(hook);
      const query = queryOf({ per_page: "100", cursor: listing.page });
      const { json, headers } = await reader.get(`${path}?${query}`, key, listing.signal, own);
      // A redelivery has the time of its repeat, so only the first delivery says when the event happened.
      const firsts = (json as Untyped[]).filter(({ redelivery }) => !redelivery);
      const events = firsts.map(({ id, guid, event, action, delivered_at }) => ({
        id: guid,
        type: action ? `${event}.${action}` : event,
        time: readTime(delivered_at),
        async fetch() {
          const { request } = (await reader.get(`${path}/${encodeURIComponent(id)}`, key, listing.signal, own)).json;
          return { body: bytesOf(request.payload), headers: { "x-github-delivery": guid, "x-github-event": event } };
        },
      }));
      // Only the link's cursor is taken, so that the key goes nowhere but to the base URL.
      const link = /<[^<>?]*\?([^<>]*)>;\s*rel="next"/.exec(String(headers.link))?.[1];
      return within(listing, events, new URLSearchParams(link).get("cursor"));
    },
  };
}

export interface ResendArchiveOptions extends ArchiveOptions {
  /** The id of the webhook that posts to this source. */
  webhookId: OfTenant<string>;
}

/** The events of one Resend webhook. Its requests count against the account's limit, so it makes one a second. */
export function resend(options: ResendArchiveOptions): Archive {
  const reader = new Reader("Resend", options, { baseUrl: "https://api.resend.com", perSecond: 1 });
  if (!options.webhookId) throw new ConfigError("The backfill of Resend needs a webhookId.");
  return {
    ...traits("resend", options, options.webhookId),
    async list(listing) {
      const [key, hook] = await Promise.all([ofTenant(options.apiKey, listing), ofTenant(options.webhookId, listing)]);
      if (key === undefined || hook === undefined) return NO_LIST;
      const path = `/webhooks/${encodeURIComponent(hook)}/events`;
      const { json } = await reader.get(
        `${path}?${queryOf({ limit: "100", after: listing.page })}`,
        key,
        listing.signal,
      );
      const events = (json.data as Untyped[]).map(({ id, type, created_at }) => ({
        id,
        type,
        time: readTime(created_at),
        async fetch() {
          const { payload } = (await reader.get(`${path}/${encodeURIComponent(id)}`, key, listing.signal)).json;
          return { body: bytesOf(payload), headers: { "svix-id": id } };
        },
      }));
      return within(listing, events, json.has_more ? events.at(-1)?.id : null);
    },
  };
}

function traits(provider: string, { every, apiKey }: ArchiveOptions, hook?: OfTenant<string>): Omit<Archive, "list"> {
  return {
    provider,
    every,
    byAccount: false,
    perTenant: [apiKey, hook].some((option) => typeof option === "function"),
  };
}

/** Keeps the events of the period, and ends the list at a page that ends before it. */
function within(
  { since, until }: Listing,
  events: Listed[],
  next: string | null | undefined,
): { events: Listed[]; next: string | null } {
  const ended = (events.at(-1)?.time ?? since) < since;
  return { events: events.filter(({ time }) => time >= since && time < until), next: ended ? null : (next ?? null) };
}

function deliveriesPath(hook: string): string {
  const path = /^\/?((?:repos\/[\w.-]+|orgs)\/[\w.-]+\/hooks\/\d+|app\/hook)\/?$/.exec(hook)?.[1];
  if (path) return `/${path}/deliveries`;
  throw new ConfigError(
    'The hook of GitHub\'s backfill must be "repos/OWNER/REPO/hooks/ID", "orgs/ORG/hooks/ID" or "app/hook".',
  );
}

function queryOf(fields: Record<string, string | null>): string {
  return String(
    new URLSearchParams(Object.entries(fields).filter((field): field is [string, string] => field[1] !== null)),
  );
}

function bytesOf(payload: unknown): Buffer {
  return Buffer.from(stringifyJson(payload ?? null));
}
