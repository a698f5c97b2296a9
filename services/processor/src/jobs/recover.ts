import { randomUUID } from "node:crypto";
import type { Archive, Listed } from "@oncepost/core/backfill/archive";
import { chunks } from "@oncepost/core/collections";
import { rulesListeningTo } from "@oncepost/core/rules/decide";
import type { Source, SourceEvent } from "@oncepost/core/sources/source";
import type { Tenant } from "@oncepost/core/tenant";
import { toEnvelopes } from "@oncepost/runtime/envelopes";
import { maxEventBytes } from "@oncepost/runtime/kafka/topics";
import { storedProviderIds } from "@oncepost/runtime/store/events";
import type { Envelope } from "@oncepost/schemas/event";
import type { Processor } from "../context.js";
import type { Finding } from "./run.js";

/** Missing events between two reports of progress. Each may cost a paced request. */
const FETCHES = 20;

/** One list at a provider. */
export interface List {
  /** Orders the lists of a job, and names this one in a cursor. */
  key: string;
  name: string;
  source: Source;
  archive: Archive;
  tenant: Tenant | undefined;
  account: string | undefined;
}

/** A page, and how many of its events are done. */
export interface Place {
  page: string | null;
  done: number;
}

export interface Recovery {
  since: number;
  until: number;
  preview: boolean;
  signal: AbortSignal;
}

/** The lists of a source: one for each tenant or account, or one for all. `only` is a tenant's name. */
export function listsOf({ config, service }: Processor, name: string, only: string | null): List[] {
  const [source, archive] = [config.sources[name]!, config.backfill![name]!];
  const list = (tenant?: Tenant, account?: string): List => {
    return { key: [name, tenant?.name, account].join("/"), name, source, archive, tenant, account };
  };
  if (source.shared && !archive.byAccount) return only === null ? [list()] : [];
  return [...service.tenants.all()]
    .filter((tenant) => only === null || tenant.name === only)
    .flatMap((tenant) =>
      source.shared ? [tenant.accounts?.[name] ?? []].flat().map((account) => list(tenant, account)) : [list(tenant)],
    )
    .sort((a, b) => (a.key < b.key ? -1 : 1));
}

/** Walks a list, publishes what is not stored, and tells after each step what it did and where to go on. */
export async function* recover(
  processor: Processor,
  list: List,
  recovery: Recovery,
  from: Place = { page: null, done: 0 },
): AsyncGenerator<{ findings: Finding[]; next: Place | null }> {
  const { tenant, account, archive } = list;
  for (let place: Place | null = from; place;) {
    const { page, done }: Place = place;
    const { events, next } = await archive.list({ ...recovery, tenant, account, page });
    const left = events.slice(done);
    const stored = await storedProviderIds(
      processor.db,
      { tenant: tenant?.name ?? null, source: list.name },
      left.map(({ id }) => id),
    );
    const steps = left.length - stored.size > FETCHES && !recovery.preview ? chunks(left, FETCHES) : [left];
    for (const [index, step] of steps.entries()) {
      const missing = step.filter(({ id }) => !stored.has(id)).reverse();
      const findings = await takeIn(processor, list, missing, recovery.preview);
      const pageEnded = index === steps.length - 1;
      place = !pageEnded
        ? { page, done: done + (index + 1) * FETCHES }
        : next === null
          ? null
          : { page: next, done: 0 };
      yield {
        findings: [...findings, { outcome: "already stored", count: step.length - missing.length }],
        next: place,
      };
    }
  }
}

async function takeIn(processor: Processor, list: List, missing: Listed[], preview: boolean): Promise<Finding[]> {
  const findings: Finding[] = [];
  const envelopes: Envelope[] = [];
  for (const listed of missing) {
    const example = { id: listed.id, label: listed.id };
    const read = preview ? [] : await fetchEnvelopes(processor, list, listed);
    const { config } = processor;
    if (
      read.some(({ payload, original }) => payload.length + (original?.length ?? 0) > maxEventBytes(config) - 16_384)
    ) {
      findings.push({ outcome: "not recovered", reason: "it is larger than maxBodyBytes allows", example });
      continue;
    }
    envelopes.push(...read);
    const reason = read.find(({ unreadable }) => unreadable)?.unreadable ?? prospect(processor, list, listed);
    findings.push({ outcome: preview ? "would recover" : "recovered", reason, example });
  }
  await processor.publish(envelopes);
  return findings;
}

async function fetchEnvelopes({ service: { tenants } }: Processor, list: List, listed: Listed): Promise<Envelope[]> {
  const { source, name, tenant } = list;
  const receivedAt = Date.now();
  const reading = source.read({ method: "POST", url: "/", receivedAt, ...(await listed.fetch()) });
  const owners = new Map<SourceEvent, string | undefined>();
  for (const event of reading.events) {
    if ("cause" in event) continue;
    // Where the payload has no time, the time of receipt would put an old event after a rule's start.
    event.time ??= listed.time;
    if (source.shared && !event.feedback)
      owners.set(event, (tenant ?? (await tenants.findByAccount(name, [event.accounts]))[0])?.name);
  }
  const owner = source.shared ? (event: SourceEvent) => owners.get(event) : tenant!.name;
  return toEnvelopes(
    reading,
    { tenant: owner, source: name, deliveryId: randomUUID(), origin: "backfill" },
    receivedAt,
  );
}

/** What will become of an event once it is stored. */
function prospect({ config }: Processor, { name, source }: List, { type, time }: Listed): string {
  const isFeedback = source.isFeedback(type);
  const listening = rulesListeningTo(config, { source: name, type, isFeedback });
  const deciding = listening.filter(({ start }) => !start || time >= start.getTime());
  if (deciding.length > 0) return `${type}, which may send mail by ${deciding.map((rule) => rule.name).join(", ")}`;
  if (listening.length > 0) return `${type} from before its rule's start, which sends nothing`;
  return isFeedback ? `${type}, which is feedback` : "no rule listens to its type";
}
