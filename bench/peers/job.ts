// The job that every peer does: look the order up, claim the fact, render the shop's templates, send under a key.
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Order } from "@oncepost/infra/fakes/shop";
import { Liquid } from "liquidjs";
import { Pool, type Dispatcher } from "undici";
import type { Form } from "../harness/contenders.ts";
import { group } from "./group.ts";
import type { StripeEvent } from "./stripe.ts";

const TYPES = new Set(["payment_intent.succeeded", "checkout.session.completed"]);

/** Whether this job is the one to send the order's receipt. A retry of the same job is. */
export type Claim = (claim: { orderId: string; jobId: string }) => Promise<boolean>;

export interface Job {
  /** The first step: the paid order that an event is about. */
  lookUp(event: StripeEvent): Promise<Order | undefined>;
  /** The second. */
  send(order: Order, jobId: string): Promise<void>;
  run(event: StripeEvent, jobId: string): Promise<void>;
}

export function receiptJob(form: Form, claim: Claim): Job {
  const load = form === "documented" ? loadOne : group(loadOrders, { most: 100, atOnce: 4 });
  const post = form === "batch-endpoint" ? group(sendBatch, { most: 100, atOnce: 256 }) : sendOne;

  async function lookUp(event: StripeEvent): Promise<Order | undefined> {
    if (!TYPES.has(event.type)) return undefined;
    const order = await load(event.data.object.metadata.order_id);
    if (!order || order.state === "pending") throw new Error("Not paid yet");
    return order.state === "paid" ? order : undefined;
  }

  async function send(order: Order, jobId: string): Promise<void> {
    if (await claim({ orderId: order.id, jobId })) await post(order);
  }

  async function run(event: StripeEvent, jobId: string): Promise<void> {
    const order = await lookUp(event);
    if (order) await send(order, jobId);
  }

  return { lookUp, send, run };
}

const shop = new Pool(process.env.SHOP_API_URL!, { connections: 256 });
const mailApi = new Pool(process.env.RESEND_BASE_URL!, { connections: 600 });

async function call<Answer>(pool: Pool, request: Dispatcher.RequestOptions): Promise<Answer> {
  const { statusCode, body } = await pool.request(request);
  const answer = await body.json();
  if (statusCode !== 200) throw new Error(`${request.path} answered ${statusCode}`);
  return answer as Answer;
}

async function loadOrders(ids: string[]): Promise<(Order | undefined)[]> {
  const orders = await call<Order[]>(shop, { method: "GET", path: `/orders?ids=${ids.map(encodeURIComponent)}` });
  const byId = new Map(orders.map((order) => [order.id, order]));
  return ids.map((id) => byId.get(id));
}

async function loadOne(id: string): Promise<Order | undefined> {
  return (await loadOrders([id]))[0];
}

const HEADERS = {
  authorization: `Bearer ${process.env.RESEND_API_KEY}`,
  "content-type": "application/json",
  "user-agent": "bench",
};

function postMail<Answer>(path: string, key: string, body: unknown): Promise<Answer> {
  const headers = { ...HEADERS, "idempotency-key": key };
  return call(mailApi, { method: "POST", path, headers, body: JSON.stringify(body) });
}

function sendOne(order: Order): Promise<unknown> {
  return postMail("/emails", `receipt-${order.id}`, render(order));
}

/** A retry would be grouped afresh, under another key. So this form is fast, but a crash can double its emails. */
async function sendBatch(orders: Order[]): Promise<unknown[]> {
  const key = hash("sha256", orders.map(({ id }) => id).join());
  return (await postMail<{ data: unknown[] }>("/emails/batch", key, orders.map(render))).data;
}

const formats = new Map<string, Intl.NumberFormat>();

function money(amount: number, currency: string): string {
  if (!formats.has(currency)) formats.set(currency, new Intl.NumberFormat("en", { style: "currency", currency }));
  return formats.get(currency)!.format(amount / 100);
}

function template(part: string): (record: Order) => string {
  const liquid = new Liquid({ strictVariables: true, outputEscape: part === "html" ? "escape" : undefined });
  liquid.registerFilter("money", money);
  const file = new URL(`../../examples/shop/templates/receipt.${part}.liquid`, import.meta.url);
  const parsed = liquid.parse(readFileSync(file, "utf8"));
  return (record) => liquid.renderSync(parsed, { record });
}

const [subject, text, html] = [template("subject"), template("text"), template("html")];

function render(order: Order): object {
  const from = "Example Shop <orders@shop.example>";
  return { from, to: order.email, subject: subject(order).trim(), text: text(order), html: html(order) };
}
