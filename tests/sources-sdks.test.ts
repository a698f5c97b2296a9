// Our signatures against those that the providers' own SDKs make or check.
import { execFileSync } from "node:child_process";
import { createPublicKey, verify } from "node:crypto";
import { signDelivery, sources } from "oncepost";
import { delivery, eventIn, verdict } from "./support/deliveries.js";
import { installIn } from "./support/install.js";
import { amazonKey, ed25519, PROVIDERS, PUBLIC_URL } from "./support/providers.js";

const folder = new URL("./sdks/", import.meta.url);
const BODY = '{"id":"evt_1","object":"event","type":"a.b","name":"Zoë 🧾 $& \\u0000"}\r\n';

/** Runs the SDKs' side in a process of its own, where they load many times faster than under jest. */
function sdks(input: object) {
  const options = { cwd: folder, input: JSON.stringify(input), encoding: "utf8" } as const;
  return JSON.parse(execFileSync(process.execPath, ["check.mjs"], options));
}

const keys = Object.fromEntries(Object.entries(PROVIDERS).map(([name, provider]) => [name, provider.keys()]));
const sourceOf = (name: string) => PROVIDERS[name]!.source(keys[name]!.secret);
const CHECKED = ["stripe", "standard", "standard-v2a", "svix", "resend", "github", "shopify", "slack", "paddle"];
const OURS = [...CHECKED, "sendgrid", "ses", "twilio"];
let theirs: ReturnType<typeof sdks>;

function ours(name: string, secret: string) {
  const body = name === "twilio" ? { Body: "Zoë + 1 & 2", To: ["+2", "+1", "+2"], a: "" } : BODY;
  const signed = signDelivery(sourceOf(name), { secret, body, url: `${PUBLIC_URL}/hooks/shop/${name}?a=1` });
  return { ...signed, body: signed.body.toString() };
}

beforeAll(() => {
  installIn(folder);
  const signed = OURS.map((name) => {
    const right = ours(name, keys[name]!.signing);
    const other = ours(name, PROVIDERS[name]!.keys().signing);
    const wrong = name === "ses" ? { ...right, body: right.body.replace("evt_1", "evt_2") } : other;
    return [name, { right, wrong }];
  });
  theirs = sdks({ keys, body: BODY, signed: Object.fromEntries(signed), certificate: amazonKey().publicKey });
}, 300_000);

test.each(OURS)("%s: the SDK accepts our signature, and not a wrong one", (name) => {
  expect(theirs.accepted[name]).toEqual({ right: true, wrong: false });
});

test.each(["stripe", "standard", "standard-v2a", "svix", "github", "shopify", "twilio", "twilio:json"])(
  "%s: we accept the SDK's signature, and not on another body",
  async (made) => {
    const [source, signed] = [sourceOf(made.split(":")[0]!), theirs.signed[made]];
    expect(await verdict(source, signed)).toBe("verified");
    expect(await verdict(source, { ...signed, body: signed.body.replace("evt_1", "evt_2") })).toBe("mismatch");
  },
);

test.each(["standard", "standard-v2a"])("%s: we answer a challenge as the SDK does", (name) => {
  const challenge = delivery("", { headers: { "webhook-challenge": "c-1" } });
  expect(sourceOf(name).greet!(challenge, [keys[name]!.secret])).toEqual({
    headers: { "webhook-challenge-response": theirs.challenges[name] },
  });
});

test.each(["binary", "structured"])("CloudEvents: the SDK's %s mode gives the same event", (mode) => {
  const { body, headers } = theirs.cloudEvents[mode];
  expect(eventIn(sources.cloudEvents(), body, { headers })).toMatchObject({
    id: "/shop 7",
    type: "order.paid",
    resource: "1001",
    time: Date.parse("2027-01-01T00:00:00Z"),
    json: { id: "7", source: "/shop", data: { name: "Zoë" } },
  });
});

test("Svix v1a, which no SDK has, is Ed25519 over id, time and body", async () => {
  const { secret, signing } = ed25519();
  const { headers } = signDelivery(sources.svix(), {
    secret: signing,
    body: BODY,
    id: "msg_1",
    time: 1_700_000_000_000,
  });
  const x = Buffer.from(secret.slice(5), "base64").toString("base64url");
  const key = createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x }, format: "jwk" });
  const [tag, signature = ""] = headers["svix-signature"]!.split(",");
  expect(tag).toBe("v1a");
  expect(verify(null, Buffer.from(`msg_1.1700000000.${BODY}`), key, Buffer.from(signature, "base64"))).toBe(true);
});
