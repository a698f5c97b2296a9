import { randomUUID } from "node:crypto";
import { signDelivery, type SignOptions } from "@oncepost/core/sources/sign";
import { amazonKey, PROVIDERS, PUBLIC_URL } from "../../tests/support/providers.ts";
import { requestBytes } from "../harness/load.ts";
import { stripeEvent, stripeRequest } from "../harness/webhooks.ts";
import type { Leg } from "./leg.ts";
import { tenantSecret } from "./variant.ts";

type Sign = (name: string, options?: SignOptions) => Buffer;

async function startWithSources(leg: Leg): Promise<Sign> {
  const keys = new Map(Object.entries(PROVIDERS).map(([name, provider]) => [name, provider.keys()]));
  const secrets = Object.fromEntries([...keys].map(([name, { secret }]) => [name, secret]));
  await leg.start({ secrets, amazonKey: amazonKey().publicKey });
  return (name, options) => {
    const { source, type } = PROVIDERS[name]!;
    const { secret, signing } = keys.get(name)!;
    const url = `${PUBLIC_URL}/hooks/shop/x-${name}`;
    return requestBytes(signDelivery(source(secret), { secret: signing, type, url, ...options }));
  };
}

/** Each source's own sample, from the first webhook until all are stored. */
export async function sources(leg: Leg): Promise<void> {
  const sign = await startWithSources(leg);
  for (const name of Object.keys(PROVIDERS)) {
    // Where the id is not signed, two samples of the same millisecond would rightly count as one event.
    let time = Date.now();
    await leg.compare(`Events from ${name}`, Math.ceil(leg.few / 2), (count) =>
      leg.events(
        count,
        Array.from({ length: count }, () => sign(name, { time: time++ })),
      ),
    );
  }
}

export async function batches(leg: Leg): Promise<void> {
  const sign = await startWithSources(leg);
  const deliveries = Math.ceil(leg.few / 20);
  const opened = (): object => {
    const id = randomUUID();
    const timestamp = Math.floor(Date.now() / 1000);
    return { email: `${id}@example.com`, event: "open", timestamp, sg_event_id: id, sg_message_id: `${id}.filter1` };
  };
  await leg.compare(`${deliveries} SendGrid batches, by events in each`, 100, (size) =>
    leg.events(
      deliveries * size,
      Array.from({ length: deliveries }, () => sign("sendgrid", { body: Array.from({ length: size }, opened) })),
    ),
  );
}

/** Each with its default limits. */
export async function mailers(leg: Leg): Promise<void> {
  const urls = { resend: leg.trial.env.RESEND_BASE_URL!, ...(await leg.trial.bench.fakes.call("startOthers")) };
  await leg.start({ mailers: urls });
  for (const name of Object.keys(urls)) {
    await leg.compare(`Receipts through ${name}`, Math.ceil(leg.few / 2), (count) =>
      leg.receipts(count, (order) => stripeRequest(stripeEvent(order), name, tenantSecret(name))),
    );
  }
}
