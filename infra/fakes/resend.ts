import { randomUUID } from "node:crypto";
import type { Untyped } from "@oncepost/core/rules/rule";
import {
  bearerKey,
  requireFields,
  startMailApi,
  type FakeMailApi,
  type MailApiOptions,
  type Wire,
} from "./mail-api.js";
import type { Delivered, PostOffice, Submitted } from "./post-office.js";
import type { Incoming, Outgoing } from "./server.js";

/** A mail that a stranger sends, as the Receiving API gives it. */
export interface Received {
  id: string;
  from: string;
  to: string[];
  subject: string;
  text: string | null;
  html: string | null;
  message_id: string;
  headers: Record<string, string>;
  attachments: { id: string; filename: string; content_type: string; size?: number }[];
}

export interface FakeResend extends FakeMailApi {
  /** Stores an inbound mail, and gives the payload of its `email.received` webhook. */
  receive(mail: Partial<Received>): { type: "email.received"; created_at: string; data: { email_id: string } };
  /** What `GET /emails/{id}` says of a message, by its id. `delivered` by default. */
  lastEvents: Map<string, string>;
}

export async function startResend(options: MailApiOptions = {}): Promise<FakeResend> {
  const received = new Map<string, Received>();
  const lastEvents = new Map<string, string>();
  const fake = await startMailApi(resendWire(received, lastEvents), options);

  const receive: FakeResend["receive"] = (given) => {
    const id = given.id ?? randomUUID();
    const mail: Received = {
      from: "customer@example.com",
      to: ["help@shop.example"],
      subject: "A question",
      text: "Where is my order?",
      html: null,
      message_id: `<${id}@example.com>`,
      headers: {},
      attachments: [],
      ...given,
      id,
    };
    received.set(id, mail);
    const { from, to, subject, message_id, attachments } = mail;
    const created_at = new Date().toISOString();
    const data = { email_id: id, created_at, from, to, subject, message_id, attachments };
    return { type: "email.received", created_at, data };
  };
  return Object.assign(fake, { receive, lastEvents });
}

export function resendError(status: number, name: string, message: string, headers?: Outgoing["headers"]): Outgoing {
  return { status, body: { statusCode: status, name, message }, headers };
}

export function resendWire(received: Map<string, Received>, lastEvents: Map<string, string>): Wire {
  return {
    key: (request) => request.headers["user-agent"] && bearerKey(request),
    read,
    accepted: (ids, { path }) => ({
      status: 200,
      body: path.endsWith("/batch") ? { data: ids.map((id) => ({ id })) } : { id: ids[0] },
    }),
    refusals: {
      defer: resendError(409, "resource_locked", "The resource is locked. Try again."),
      refuse: resendError(422, "validation_error", "Invalid `to` field."),
      "rate-limit": resendError(429, "rate_limit_exceeded", "Too many requests.", { "retry-after": "1" }),
      "bad-key": resendError(403, "invalid_api_key", "API key is invalid."),
      quota: resendError(429, "daily_quota_exceeded", "You have reached your daily email sending quota."),
      error: resendError(500, "internal_server_error", "An unexpected error occurred."),
    },
    conflicts: {
      running: resendError(409, "concurrent_idempotent_requests", "A request with this key is still in progress."),
      changed: resendError(409, "invalid_idempotent_request", "This key was used with a different payload."),
    },
    rateHeaders: true,
    query({ path, query }, office) {
      if (path === "/emails") return { status: 200, body: list(office, query) };
      const [, receiving, id = ""] = /^\/emails\/(receiving\/)?([^/]+)$/.exec(path) ?? [];
      const sent = receiving ? undefined : office.inbox.find((mail) => mail.id === id);
      const body = sent ? show(sent, lastEvents.get(id)) : receiving && received.get(decodeURIComponent(id));
      return body ? { status: 200, body } : undefined;
    },
  };
}

function read({ method, path, body }: Incoming): Submitted[] | undefined {
  if (method !== "POST") return undefined;
  if (path === "/emails") return readMail(JSON.parse(body.toString()));
  if (path !== "/emails/batch") return undefined;
  const items: Untyped[] = JSON.parse(body.toString());
  if (items.length > 100) throw new Error("A batch holds at most 100 emails.");
  if (items.some((item) => item.attachments)) throw new Error("A batch cannot carry attachments.");
  return items.flatMap(readMail);
}

function readMail(item: Untyped): Submitted[] {
  const { from, subject, text, html, headers = {}, attachments = [], tags = [] } = item;
  requireFields({ from, to: item.to, subject, html: html ?? text });
  if (!tags.every((tag: Untyped) => /^[\w-]{1,256}$/.test(tag.value))) throw new Error("A tag is not valid.");
  return [item.to, item.cc ?? [], item.bcc ?? []].flat().map((to: string) => ({
    operationId: tags.find((tag: Untyped) => tag.name === "op_id")?.value,
    from,
    to,
    replyTo: item.reply_to,
    subject,
    text,
    html,
    headers,
    attachments: attachments.map((one: Untyped) => ({
      filename: one.filename,
      contentType: one.content_type,
      base64: one.content,
    })),
  }));
}

/** Newest first, and without tags. */
function list({ inbox }: PostOffice, query: URLSearchParams): object {
  const end = query.has("after") ? inbox.findIndex((mail) => mail.id === query.get("after")) : inbox.length;
  const start = Math.max(0, end - Number(query.get("limit") ?? 20));
  return { object: "list", has_more: start > 0, data: inbox.slice(start, Math.max(0, end)).map(summarize).reverse() };
}

function summarize({ id, from, to, subject, time }: Delivered): object {
  return {
    id,
    from,
    to: [to],
    subject,
    created_at: new Date(time).toISOString().replace("T", " ").replace("Z", "+00"),
  };
}

function show(mail: Delivered, last_event = "delivered"): object {
  const tags = mail.operationId ? [{ name: "op_id", value: mail.operationId }] : [];
  return { object: "email", ...summarize(mail), text: mail.text, html: mail.html, tags, last_event };
}
