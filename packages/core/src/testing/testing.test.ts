import { defineConfig, email, env, http, mailers, records, rule, skip, sources, wait } from "../index.js";
import { testRules } from "./index.js";

const orders = records.many(() => Promise.reject(new Error("the kit must call no loader")));
const receipt = {
  on: { stripe: ["payment_intent.succeeded"] },
  record: orders.by((event) => event.data.object.metadata.order_id),
  when: (order) => (order.state === "pending" ? wait("not paid") : order.state === "paid" || skip(order.state)),
  key: (order) => [order.id],
};
const mail = (options = {}) => email({ to: (order) => order.email, template: "m", ...options });
const templates = { m: { subject: "Order {{ record.id }}", text: "{{ steps.invoice.id | default: tenant.name }}" } };

function kit(changes = {}, config = {}) {
  return testRules(
    defineConfig({
      sources: { stripe: sources.stripe({ secret: env("UNSET") }), resend: sources.resend({ secret: env("UNSET") }) },
      mailers: { default: mailers.resend({ apiKey: env("UNSET"), baseUrl: "http://127.0.0.1:1" }) },
      from: "orders@shop.example",
      tenants: { shop: { templates } },
      rules: [rule({ name: "receipt", ...receipt, send: mail(), ...changes })],
      ...config,
    }),
  );
}

const payment = (order = {}) => ({
  source: "stripe",
  payload: { type: "payment_intent.succeeded", data: { object: { metadata: { order_id: "42" } } } },
  records: order ? { 42: { id: "42", state: "paid", email: "ada@example.com", ...order } } : {},
});

test("a fact gives its mail once", async () => {
  const shop = kit();
  expect(await shop.deliver(payment())).toMatchObject({
    decisions: [{ rule: "receipt", outcome: "admitted", key: "42" }],
    mail: [{ step: "email", to: { address: "ada@example.com" }, subject: "Order 42", text: "shop" }],
  });
  expect(await shop.deliver(payment())).toMatchObject({ decisions: [{ outcome: "duplicate" }], mail: [] });
});

test("an event that calls for more than 100,000 operations is refused, whichever steps they are of", async () => {
  const to = () => Array.from({ length: 50_001 }, (_, id) => ({ id, address: "ada@example.com" }));
  const shop = kit({ send: [mail({ to }), mail({ to, name: "next" })] });
  await expect(shop.deliver(payment())).rejects.toThrow("one event may call for at most 100000 operations");
});

test("a rule whose only recipients wait on a step that has none is skipped, and is no duplicate", async () => {
  const send = [mail({ to: () => null }), mail({ name: "next", after: "email" })];
  expect(await kit({ send }).deliver(payment())).toMatchObject({
    decisions: [{ outcome: "skipped", reason: "there is no recipient" }],
    mail: [],
  });
});

test.each([
  [{ state: "pending" }, "waiting", "not paid"],
  [{ state: "canceled" }, "skipped", "canceled"],
  [null, "waiting", "the record does not exist"],
])("the order %j is %s", async (order, outcome, reason) => {
  expect(await kit().deliver(payment(order))).toMatchObject({ decisions: [{ outcome, reason }], mail: [] });
});

test("a type that no rule listens to, and feedback, decide nothing", async () => {
  expect((await kit().deliver({ source: "stripe", type: "charge.failed" })).decisions).toEqual([]);
  const bounce = { source: "resend", type: "email.bounced" };
  expect((await kit({ on: { resend: ["email.*"] } }).deliver(bounce)).decisions).toEqual([]);
});

test("a later step sees the result that is given, and keeps its time", async () => {
  const call = http({
    name: "invoice",
    url: "http://127.0.0.1:1",
    request: (order) => ({ path: [order.id], body: { n: 1 } }),
  });
  const time = new Date("2027-03-01T00:00:00Z");
  const result = await kit({ send: [call, mail({ at: "3d" })] }).deliver({
    ...payment(),
    time,
    results: { invoice: { id: "I-1" } },
  });
  expect(result.calls).toMatchObject([{ method: "POST", url: "http://127.0.0.1:1/42", body: { n: 1 } }]);
  expect(result.mail).toMatchObject([{ text: "I-1", dueAt: new Date("2027-03-04T00:00:00Z") }]);
});

test("a guard withholds mail, with its reason", async () => {
  const { mail, withheld } = await kit({}, { allowRecipients: ["@example.org"] }).deliver(payment());
  expect([mail, withheld]).toMatchObject([[], [{ reason: expect.stringContaining("allow-list") }]]);
});

test("tenants may come from a function, and one must be named among several", async () => {
  const shops = kit({}, { sources: { stripe: sources.stripe() }, tenants: async () => ({ a: {}, b: {} }), rules: [] });
  await expect(shops.deliver(payment())).rejects.toThrow("Say which tenant. The config has: a, b.");
  await expect(shops.deliver({ ...payment(), tenant: "c" })).rejects.toThrow('no tenant "c"');
  expect((await shops.deliver({ ...payment(), tenant: "b" })).decisions).toEqual([]);
});

test("mistakes throw, and name where they are", async () => {
  await expect(kit().deliver({ ...payment(), source: "strpie" })).rejects.toThrow("The config has: stripe, resend");
  await expect(kit().deliver(payment({ id: undefined }))).rejects.toThrow(/"receipt" failed.*key/);
  await expect(kit().deliver(payment({ email: "nobody" }))).rejects.toThrow(/"email".*Not an email address/);
});

test.each([
  ["shopify", "orders/paid", "gid://shopify/Order/820982911946154508"],
  ["github", "issues.opened", "1296269"],
  ["twilio", "message.delivered", expect.stringMatching(/^SM/)],
])("a sample of %s is read as the ingress reads it", async (source, type, resource) => {
  const seen = [];
  function when(_, event) {
    seen.push([event.resource, event.payload]);
    return skip("seen");
  }
  const options = { keep: ["none"], ...(source === "twilio" && { url: "https://hooks.example.com" }) };
  const config = { sources: { [source]: sources[source](options) } };
  await kit({ on: { [source]: [type] }, record: undefined, when, send: mail({ to: "a@example.com" }) }, config).deliver(
    { source, type },
  );
  expect(seen).toEqual([[resource, {}]]);
});

test("a rule that reacts to feedback can be tested", async () => {
  const alarm = kit({
    feedback: true,
    on: { resend: ["email.bounced"] },
    record: orders.by((event) => event.feedback.recordId),
    when: (_, event) => event.feedback.bounce === "address",
  });
  const bounce = { source: "resend", type: "email.bounced", feedback: { recordId: "42" }, records: payment().records };
  expect((await alarm.deliver(bounce)).mail).toMatchObject([{ subject: "Order 42" }]);
});
