import { chunks } from "@oncepost/core/collections";
import { startPostmark } from "@oncepost/infra/fakes/postmark";
import { startResend } from "@oncepost/infra/fakes/resend";
import { startSes } from "@oncepost/infra/fakes/ses";
import { startShop } from "@oncepost/infra/fakes/shop";
import { signDelivery, sources } from "oncepost";
import { stripeEvent } from "./pipeline.js";
import { System } from "./system.js";
import { eventually, until } from "./until.js";

const FAKES = { resend: startResend, postmark: startPostmark, ses: startSes };
const CREDENTIALS = {
  resend: { apiKey: "key" },
  postmark: { apiKey: "key" },
  ses: { region: "eu-west-1", accessKeyId: "id", secretAccessKey: "secret" },
};

/**
 * A tenant for each case around tests/configs/dispatch.config.ts, so that cases can run at once. Each has its own shop
 * and provider: `{ provider?, fake?: the fake's options, mailer?: the mailer's, shares?: an earlier tenant's account }`.
 */
export async function createTenants(cases, env = {}) {
  const tenants = {};
  const accounts = {};
  for (const [name, { provider = "resend", fake: fakeOptions, mailer, shares }] of Object.entries(cases)) {
    const [fake, shop] = [shares ? tenants[shares].fake : await FAKES[provider](fakeOptions), await startShop()];
    accounts[name] = { provider, shop: shop.url, options: { ...CREDENTIALS[provider], baseUrl: fake.url, ...mailer } };
    tenants[name] = { name, fake, shop, ...actions(name, fake, shop, () => system) };
  }
  const system = await System.create("tests/configs/dispatch.config.ts", { TENANTS: JSON.stringify(accounts), ...env });
  async function stop() {
    await system.stop();
    const fakes = new Set(Object.values(tenants).flatMap(({ fake, shop }) => [fake, shop]));
    await Promise.all([...fakes].map((fake) => fake.close()));
  }
  return { system, tenants, stop };
}

function actions(tenant, fake, shop, system) {
  async function post(rule, id, options?) {
    const url = `${system().url("ingress")}/hooks/${tenant}/stripe`;
    const signed = signDelivery(sources.stripe(), {
      secret: `whsec_${tenant}`,
      body: stripeEvent(rule, id, options),
      url,
    });
    await until(async () => (await fetch(url, signed).then((reply) => reply.json())).events);
  }
  const operations = (id?) =>
    system().query(
      "select * from oncepost.operations where tenant = $1 and record_id = coalesce($2, record_id) order by kind desc, recipient",
      tenant,
      id,
    );
  const order = (id, changes = {}) => post("receipt", shop.put({ id, ...changes }).id);
  const states = async () => {
    const text = "select state, count(*)::int from oncepost.operations where tenant = $1 group by state";
    return Object.fromEntries((await system().query(text, tenant)).map(({ state, count }) => [state, count]));
  };

  return {
    post,
    order,
    operations,
    /** Waits until the tenant has exactly so many operations in each state. */
    settles: (expected) => eventually(async () => expect(await states()).toEqual(expected)),
    /** Waits until a record's operations match, the HTTP step first. */
    reaches: (id, ...expected) => eventually(async () => expect(await operations(id)).toMatchObject(expected)),
    /** A stranger's mail arrives. Gives its id. */
    async receive(rule, mail = {}) {
      const id = fake.receive(mail).data.email_id;
      await post(rule, id);
      return id;
    },
    /** Admits orders that are all due before any is sent, and gives the function that lets them go. */
    async backlog(count, prefix = tenant) {
      const pause =
        "insert into oncepost.pauses (kind, tenant, name, automatic, reason) values ('rule', $1, 'receipt', false, 'test')";
      await system().query(pause, tenant);
      // A dispatcher sends nothing on a view of the pauses that is older than this.
      await until(
        async () =>
          (
            await system().query(
              "select from oncepost.pauses where tenant = $1 and not automatic and paused_at < now() - interval '2 s'",
              tenant,
            )
          )[0],
      );
      const before = await states();
      const ids = Array.from({ length: count }, (_, index) => `${prefix}${index}`);
      for (const some of chunks(ids, 50)) await Promise.all(some.map((id) => order(id)));
      await eventually(async () => expect(await states()).toEqual({ ...before, pending: count }));
      return () => system().query("delete from oncepost.pauses where tenant = $1", tenant);
    },
  };
}
