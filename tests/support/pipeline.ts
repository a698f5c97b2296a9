import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { startResend } from "@oncepost/infra/fakes/resend";
import { startShop } from "@oncepost/infra/fakes/shop";
import { startSmtp } from "@oncepost/infra/fakes/smtp";
import { signDelivery, sources } from "oncepost";
import { System } from "./system.js";
import { eventually, until } from "./until.js";

const ROOT_TOKEN = "a-root-token-for-these-tests";

export function stripeEvent(type: string, order: string, { created = Math.floor(Date.now() / 1000), ...object } = {}) {
  const data = { object: { id: `pi_${order}`, metadata: { order_id: order }, ...object } };
  return { id: `evt_${randomUUID()}`, object: "event", type, created, data };
}

export const payment = (order: string) => stripeEvent("payment_intent.succeeded", order);

/** Two tenants with a shop each, a mail API and an SMTP server, around tests/configs/pipeline.config.ts. */
export async function createPipeline(env = {}) {
  const [shop, southShop, resend, smtp] = await Promise.all([startShop(), startShop(), startResend(), startSmtp()]);
  const system = await System.create("tests/configs/pipeline.config.ts", {
    NORTH_SHOP_URL: shop.url,
    SOUTH_SHOP_URL: southShop.url,
    RESEND_BASE_URL: resend.url,
    SMTP_PORT: String(smtp.port),
    ONCEPOST_ROOT_TOKEN: ROOT_TOKEN,
    KAFKA_SESSION_TIMEOUT_MS: "3000",
    ...env,
  });

  function sign(body, { tenant = "north", secret = `whsec_${tenant}`, time = undefined } = {}) {
    return signDelivery(sources.stripe(), {
      secret,
      body,
      time,
      url: `${system.url("ingress")}/hooks/${tenant}/stripe`,
    });
  }
  async function post(body, options = {}) {
    const signed = sign(body, options);
    const response = await fetch(signed.url, signed);
    return { status: response.status, headers: response.headers, body: await response.json() };
  }
  /** Posts until it is answered 200, as a provider would. */
  const deliver = (body, options = {}) => until(async () => (await post(body, options)).status === 200);
  const decisions = (event) =>
    system.query(
      `select d.id::int, outcome, reason, mode from oncepost.decisions d join oncepost.events e on e.id = d.event_id
       where e.provider_id = $1 order by d.id`,
      event.id,
    );
  const operations = (order: string) =>
    system.query("select * from oncepost.operations where record_id = $1 order by key", order);

  return {
    system,
    shop,
    southShop,
    resend,
    smtp,
    sign,
    post,
    decisions,
    operations,
    deliver,
    decided: (event) => until(async () => (await decisions(event))[0]),
    parked: (event) =>
      until(async () => {
        const text =
          "select p.* from oncepost.parked p join oncepost.events e on e.id = p.event_id where provider_id = $1";
        return (await system.query(text, event.id))[0];
      }),
    reaches: (order: string, ...states: string[]) =>
      eventually(async () => expect((await operations(order)).map(({ state }) => state)).toEqual(states)),
    /** Skips the wait until a held operation is looked at. */
    hasten: (order: string) =>
      system.query(
        "update oncepost.queue set due_at = now() from oncepost.operations o where o.id = operation_id and key = $1",
        order,
      ),
    /** Runs an operator's command. */
    operate: (...args: string[]) =>
      system.cli([...args, "--reason", "a test"], { ONCEPOST_URL: system.url("console"), ONCEPOST_TOKEN: ROOT_TOKEN }),
    mail: (order: string) => resend.mailTo(`${order}@example.com`),
    count: async (from: string, ...values: unknown[]) =>
      (await system.query(`select count(*)::int from ${from}`, ...values))[0].count,

    /** Delivers payments for new orders, each twice, until told to end. Then waits for one email each, and no more. */
    traffic(name: string, type = "payment_intent.succeeded") {
      const orders: string[] = [];
      let ended = false;
      const posting = Array.from({ length: 4 }, async () => {
        while (!ended && orders.length < 5000) {
          const id = `${name}-${orders.length}`;
          orders.push(shop.put({ id }).id);
          const event = stripeEvent(type, id);
          await Promise.all([deliver(event), deliver(event), sleep(20)]);
        }
      });
      const mailed = () => resend.inbox.filter(({ recipient }) => recipient.startsWith(`${name}-`));
      return {
        /** Waits until an order that is yet to be posted has its email. */
        async flows() {
          const next = orders.length + 8;
          await until(() => resend.mailTo(`${name}-${next}@example.com`).length);
        },
        async end() {
          ended = true;
          await Promise.all(posting);
          const text =
            "select count(*)::int from oncepost.operations where key like $1 and step = 'email' and state = 'accepted'";
          await eventually(async () =>
            expect(await system.query(text, `${name}-%`)).toEqual([{ count: orders.length }]),
          );
          expect(
            mailed()
              .map(({ recipient }) => recipient)
              .sort(),
          ).toEqual(orders.map((id) => `${id}@example.com`).sort());
        },
      };
    },

    async stop() {
      await system.stop();
      await Promise.all([shop, southShop, resend, smtp].map((fake) => fake.close()));
    },
  };
}
