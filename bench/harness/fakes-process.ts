// The mock shop and mail API. They keep no mail: only how many each order got, and when the first came.
import { startMailblastr } from "@oncepost/infra/fakes/mailblastr";
import { startMailgun } from "@oncepost/infra/fakes/mailgun";
import { startPostmark } from "@oncepost/infra/fakes/postmark";
import { startSendgrid } from "@oncepost/infra/fakes/sendgrid";
import { startSes } from "@oncepost/infra/fakes/ses";
import { startSmtp } from "@oncepost/infra/fakes/smtp";
import { startResend } from "@oncepost/infra/fakes/resend";
import { sampleOrder, startShop } from "@oncepost/infra/fakes/shop";
import type { Delivered, PostOffice } from "@oncepost/infra/fakes/post-office";
import type { Listening } from "@oncepost/infra/fakes/server";
import { orderId, orderOf } from "./orders.ts";
import { now } from "./time.ts";

const LATENCY_MS = 10;
const MOST_ORDERS = 2 ** 24;

export interface Tally {
  /** Orders that got their email. */
  served: number;
  doubled: number;
  /** Emails that are not the receipt of their recipient's order. */
  wrong: number;
  /** When the mail API last accepted an order's first email. */
  lastAt: number;
  requests: number;
}

const OTHERS = {
  mailblastr: startMailblastr,
  postmark: startPostmark,
  sendgrid: startSendgrid,
  mailgun: startMailgun,
  ses: startSes,
  smtp: startSmtp,
};

let servers: Pick<Listening, "close">[] = [];
let office: PostOffice;
let tally: Omit<Tally, "requests">;
let served: Uint8Array;
let arrivedAt: Float64Array;

function onMail({ recipient, subject, text, html }: Delivered): void {
  const order = orderOf(recipient);
  if (!subject.includes(`${orderId(order)},`) || !text?.includes("$42.00") || !html?.includes("$42.00")) tally.wrong++;
  else if (served[order]) tally.doubled++;
  else {
    served[order] = 1;
    tally.served++;
    tally.lastAt = now();
  }
}

const calls = {
  /** Starts afresh, in a process that stays warm. */
  async reset(): Promise<{ SHOP_API_URL: string; RESEND_BASE_URL: string }> {
    await Promise.all(servers.map((server) => server.close()));
    tally = { served: 0, doubled: 0, wrong: 0, lastAt: 0 };
    served = new Uint8Array(MOST_ORDERS);
    arrivedAt = new Float64Array(MOST_ORDERS);
    const shop = await startShop({ countsOnly: true, order: sampleOrder });
    const mail = await startResend({ countsOnly: true, latencyMs: LATENCY_MS, onMail });
    mail.faults.hook = ({ recipients }) => {
      const time = now();
      for (const recipient of recipients) arrivedAt[orderOf(recipient)] ||= time;
      return undefined;
    };
    [servers, office] = [[shop, mail], mail];
    return { SHOP_API_URL: shop.url, RESEND_BASE_URL: mail.url };
  },

  /** Starts the other providers, whose mail counts in the same tally. Gives each one's URL. */
  async startOthers(): Promise<Record<string, string>> {
    const options = { countsOnly: true, latencyMs: LATENCY_MS, onMail };
    const urls: Record<string, string> = {};
    for (const [name, start] of Object.entries(OTHERS)) {
      const fake = await start(options);
      servers.push(fake);
      urls[name] = "url" in fake ? fake.url : `smtp://127.0.0.1:${fake.port}`;
    }
    return urls;
  },

  tally: (): Tally => ({ ...tally, requests: office.counts.requests }),

  /** When each order's email reached the mail API, before that API's own delay. Zero if it never did. */
  arrivals: (first: number, count: number): number[] => [...arrivedAt.subarray(first, first + count)],
};

export type Calls = typeof calls;

process.on("message", async ({ id, name, args }: { id: number; name: keyof Calls; args: unknown[] }) => {
  process.send!({ id, result: await Reflect.apply(calls[name], calls, args) });
});
process.on("disconnect", () => process.exit());
