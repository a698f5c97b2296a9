import { setTimeout as sleep } from "node:timers/promises";
import { styleText } from "node:util";
import { Database } from "@oncepost/runtime/store/database";
import { sql, type Sql } from "@oncepost/runtime/store/sql";
import { signDelivery, sources } from "oncepost";
import type { Stage } from "./stand-ins.js";

interface Story extends Stage {
  ingress: string;
  databaseUrl: string;
}

/** Posts webhooks as Stripe would, and prints what the store says became of each. */
export async function playStory({ shop, mailbox, stripeSecret, ingress, databaseUrl }: Story): Promise<void> {
  const db = new Database(databaseUrl);
  // The store outlives a run, so each run has orders of its own.
  const run = Date.now().toString(36).slice(-5);
  const [paid, canceled, dropped] = [1, 2, 3].map((n) => `ord_${run}${n}`) as [string, string, string];
  shop.put({ id: paid, email: "first@example.com" });
  shop.put({ id: canceled, state: "canceled" });
  shop.put({ id: dropped, email: "second@example.com" });

  async function post(id: string, type: string, order: string, secret = stripeSecret): Promise<void> {
    const object = { id: `pi_${order}`, metadata: { order_id: order } };
    const body = { id, object: "event", type, created: Math.floor(Date.now() / 1000), data: { object } };
    const signed = signDelivery(sources.stripe(), { secret, body, url: `${ingress}/hooks/shop/stripe` });
    const response = await fetch(signed.url, signed);
    const { error } = (await response.json()) as { error?: string };
    say("ingress", `${response.status} ${error ?? "stored"}`);
  }

  /** Waits for the query to give a row, and prints it. */
  async function tell(label: string, query: Sql): Promise<void> {
    for (;;) {
      const [row] = await db.query<{ text: string }>(query).catch(() => []);
      if (row) return say(label, row.text);
      await sleep(25);
    }
  }
  const decision = (id: string): Sql => sql`
    select outcome || ': ' || reason as text from oncepost.decisions d join oncepost.events e on e.id = d.event_id
    where e.provider_id = ${id}`;
  const attempts = (order: string): Sql => sql`
    select string_agg(a.outcome || coalesce(' (' || a.reason || ')', ''), ', then ' order by a.started_at)
      || case when count(*) > 1 and count(distinct a.idempotency_key) = 1 then ' under the same key' else '' end as text
    from oncepost.operations o join oncepost.attempts a on a.id = any(o.attempt_ids)
    where o.key = ${order} and o.state = 'accepted' group by o.id`;

  scene("1. A payment succeeds");
  await post(`evt_${run}a`, "payment_intent.succeeded", paid);
  await tell("decision", decision(`evt_${run}a`));
  await tell("attempts", attempts(paid));
  say("mailbox", mailbox.inbox[0]!.subject);

  scene("2. Stripe delivers the same webhook again");
  await post(`evt_${run}a`, "payment_intent.succeeded", paid);
  await tell(
    "event",
    sql`select 'stored once, delivered ' || count(*) + 1 || ' times' as text
      from oncepost.duplicates d join oncepost.events e on e.id = d.event_id where e.provider_id = ${`evt_${run}a`} group by e.id`,
  );

  scene("3. Another event about the same order");
  await post(`evt_${run}b`, "checkout.session.completed", paid);
  await tell("decision", decision(`evt_${run}b`));

  scene("4. A forged webhook");
  await post(`evt_${run}c`, "payment_intent.succeeded", dropped, "whsec_guessed");
  await tell(
    "events",
    sql`select count(*) || ' stored' as text from oncepost.events where provider_id = ${`evt_${run}c`}`,
  );

  scene("5. A payment for an order that was canceled");
  await post(`evt_${run}d`, "payment_intent.succeeded", canceled);
  await tell("decision", decision(`evt_${run}d`));

  scene("6. The mail provider takes a receipt, then drops its reply");
  mailbox.faults.add("accept-then-hang-up");
  await post(`evt_${run}e`, "payment_intent.succeeded", dropped);
  await tell("decision", decision(`evt_${run}e`));
  await tell("attempts", attempts(dropped));
  await db.close();

  scene(`The mailbox has ${mailbox.inbox.length} emails`);
  for (const mail of mailbox.inbox) {
    console.log(`\nTo: ${mail.to}\nSubject: ${mail.subject}\n\n${mail.text?.trimEnd()}`.replace(/^(?=.)/gm, "  │ "));
  }

  scene("Oncepost keeps running until Ctrl-C. Try next:");
  console.log(`  Its health and metrics    curl ${ingress}/readyz ${ingress}/metrics`);
  console.log("  Its rules and templates   examples/shop/");
}

function scene(title: string): void {
  console.log(`\n${styleText("bold", title)}`);
}

function say(label: string, text: string): void {
  console.log(`  ${styleText("dim", label.padEnd(9))} ${text}`);
}
