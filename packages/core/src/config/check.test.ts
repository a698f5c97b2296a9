import { fileURLToPath } from "node:url";
import { email, http, mailers, records, rule, sources } from "../index.js";
import { checkConfig } from "./check.js";

const ROOT = fileURLToPath(new URL("../../../../tests/configs", import.meta.url));
const send = email({ to: "team@example.com", template: "notice" });
const receipt = (changes = {}) =>
  rule({ name: "receipt", on: { stripe: ["invoice.paid"] }, key: () => ["k"], send, ...changes });
const config = (changes = {}) => ({
  sources: { stripe: sources.stripe(), resend: sources.resend() },
  tenants: { north: {}, south: {} },
  from: "shop@example.com",
  mailers: { default: mailers.resend({ apiKey: "re_key" }) },
  rules: [receipt()],
  ...changes,
});
const withRule = (changes) => config({ rules: [receipt(changes)] });

test("a sound config gets its defaults", () => {
  expect(checkConfig(config(), ROOT)).toMatchObject({
    maxBodyBytes: 5 * 1024 * 1024,
    retry: { attempts: 20, firstMs: 1000 },
  });
});

test("a source's own secret may serve one tenant, or many where the provider signs the URL", () => {
  const stripe = sources.stripe({ secret: "whsec_s" });
  const twilio = sources.twilio({ secret: "token", url: "https://hooks.example.com" });
  const check = (tenants) => () => checkConfig(config({ sources: { stripe, twilio }, tenants, rules: [] }), ROOT);
  expect(check({ north: {}, south: { secrets: { stripe: "whsec_own" } } })).not.toThrow();
  expect(check({ north: {}, south: {} })).toThrow(/"stripe" would serve several tenants.*secrets: .*shared: true/);
  expect(check(async () => ({}))).toThrow("would serve several tenants");
});

test("a shared source's account cannot come from a header", () => {
  const shared = ["account", { header: "Stripe-Account" }];
  expect(() => sources.stripe({ secret: "whsec_s", shared })).toThrow("no header is signed");
});

test.each([
  [undefined, "export default defineConfig"],
  [config({ rule: [] }), 'has no option "rule"'],
  [config({ maxBodyBytes: 26 * 1024 * 1024 }), "a mistake in maxBodyBytes"],
  [config({ retry: { first: 5 } }), "a mistake in retry.first"],
  [config({ sources: { "a/b": sources.stripe() } }), "a mistake in sources.a/b"],
  [config({ sources: { stripe: sources.stripe } }), "must be made with sources.NAME"],
  [config({ rules: [{ name: "bare" }] }), "must be made with rule("],
  [config({ rules: [receipt(), receipt()] }), 'Two rules have the name "receipt"'],
  [config({ rules: [receipt(), receipt({ name: "new", formerly: "receipt" })] }), 'Two rules have the name "receipt"'],
  [withRule({ on: { strpe: ["invoice.paid"] } }), '"strpe", which is not a source. The sources are: stripe, resend'],
  [withRule({ on: { stripe: "invoice.paid" } }), "must be a list of event types"],
  [withRule({ on: {} }), "listens to no source"],
  [withRule({ on: { resend: ["email.bounced"] } }), "add feedback: true"],
  [withRule({ wen: () => true }), 'The rule "receipt" has no option "wen"'],
  [withRule({ key: undefined }), "a mistake in key"],
  [withRule({ grace: "soon" }), "must be a duration"],
  [withRule({ send: http({ url: "http://desk.example", lookup: () => 1 }) }), 'has no option "lookup"'],
  [withRule({ send: [send, send] }), 'two steps named "email"'],
  [withRule({ send: email({ to: "a@example.com", template: "notice", after: "ticket" }) }), "not an earlier step"],
  [withRule({ send: email({ to: "a@example.com", template: "recipt" }) }), "recipt"],
  [
    withRule({ record: records.http({ url: "http://shop.example/{ids}" }).by(() => 1) }),
    "same records for every tenant",
  ],
  [withRule({ record: records.sql({ db: {}, query: "select $1" }).by(() => 1) }), "same records for every tenant"],
])("mistake %# is named", (exported, words) => {
  expect(() => checkConfig(exported, ROOT)).toThrow(words);
});

test.each(Object.keys(mailers))("mailers.%s refuses an option that it does not have", (name) => {
  expect(() => mailers[name]({ baseURL: "http://127.0.0.1" })).toThrow(`mailers.${name} has no option "baseURL"`);
});
