// Signature schemes that no provider's SDK covers, and the guards around Amazon SNS.
import { createHmac } from "node:crypto";
import { rootCertificates } from "node:tls";
import { signDelivery, sources } from "oncepost";
import { delivery, eventIn, verdict } from "./support/deliveries.js";
import { amazonKey, PUBLIC_URL, snsTopic } from "./support/providers.js";

const FORM = { "content-type": "application/x-www-form-urlencoded" };
const hmac = (key: string | Buffer, text: string, as: "hex" | "base64") =>
  createHmac("sha256", key).update(text).digest(as);

describe("providers that have no SDK to compare with", () => {
  const now = String(Math.floor(Date.now() / 1000));

  test.each([
    ["whsec_a2V5", Buffer.from("key")],
    ["whsec_a2 V5!", Buffer.from("key")],
    ["whsec_!", "whsec_!"],
    ["a2V5", "a2V5"],
  ])("MailBlastr's key for the secret %s", async (secret, key) => {
    const headers = {
      "svix-id": "m",
      "svix-timestamp": now,
      "svix-signature": `v1,${hmac(key, `m.${now}.{}`, "base64")}`,
    };
    expect(await verdict(sources.mailblastr({ secret }), { headers, body: "{}" })).toBe("verified");
  });

  test.each(["moosewave-signature", "x-postwave-signature"])("Moosewave's %s", async (name) => {
    const headers = { [name]: `t=${now},v1=00,v1=${hmac("owhsec_k", `${now}.{}`, "hex")},v3=00` };
    expect(await verdict(sources.moosewave({ secret: "owhsec_k" }), { headers, body: "{}" })).toBe("verified");
  });

  test("Mailgun's subaccounts, and its routes' forms and attachments", async () => {
    const source = sources.mailgun({ secret: "key" });
    const proof = { timestamp: now, token: "tok", signature: hmac("key", `${now}tok`, "hex") };
    const signature = { timestamp: Number(now), token: "tok", signature: "00", "parent-signature": proof.signature };
    expect(await verdict(source, { body: { signature } })).toBe("verified");

    const fields = { ...proof, recipient: "help@shop.example", "Message-Id": "<1@example.com>", subject: "Zoë" };
    const form = new FormData();
    for (const [name, value] of Object.entries(fields)) form.set(name, value);
    form.set("attachment-1", new File(["abc"], "a.txt"));
    const multipart = new Response(form);
    const headers = Object.fromEntries(multipart.headers);
    const prepared = await source.prepare!(delivery(Buffer.from(await multipart.arrayBuffer()), { headers }));
    const plain = delivery(`${new URLSearchParams(fields)}`, { headers: FORM });
    const events = [prepared, plain].map((given) => eventIn(source, given.body, given));
    expect([await verdict(source, prepared), await verdict(source, plain)]).toEqual(["verified", "verified"]);
    expect(events[0]).toMatchObject({ id: events[1]!.id, type: "inbound", feedback: undefined });
    expect(events[0]!.json).toMatchObject({ subject: "Zoë", "attachment-1": { filename: "a.txt", size: 3 } });
  });

  test("Twilio's shared keys sign with SHA-256", async () => {
    const headers = {
      "x-twilio-signature": hmac("key", `${PUBLIC_URL}/in/hooks/a/bx1`, "base64"),
      "x-twilio-webhooks-signature-settings": "key=SK1,algorithm=HMAC_SHA256",
    };
    const source = sources.twilio({ secret: "key", url: `${PUBLIC_URL}/in/` });
    expect(await verdict(source, { url: "/hooks/a/b", headers, body: "x=1" })).toBe("verified");
  });

  test.each([
    [{ headers: { authorization: `basic ${btoa("u:p")}` } }, "verified"],
    [{ headers: { authorization: "Bearer u:p" } }, "verified"],
    [{ url: "/?access_token=u%3Ap" }, "verified"],
    [{ headers: { authorization: "Bearer u:" } }, "mismatch"],
    [{}, "unsigned"],
  ])("credentials as %j are %s", async (given, result) => {
    expect(await verdict(sources.cloudEvents({ secret: "u:p" }), { ...given, body: "" })).toBe(result);
  });
});

test("the tail of a captured body cannot pass as a delivery of its own", async () => {
  const source = sources.svix({ secret: "whsec_a2V5" });
  const now = Math.floor(Date.now() / 1000);
  const [start, tail] = ['{"subject":"', 'type=order.paid&rest="}'];
  const { headers } = signDelivery(source, { id: "msg_1", time: now * 1000, body: `${start}.${now}.${tail}` });
  const recut = { ...headers, ...FORM, "svix-id": `msg_1.${now}.${start}` };
  expect(await verdict(source, { headers: recut, body: tail })).toBe("malformed");
  expect(await verdict(source, signDelivery(source, { id: "evt.1.a" }))).toBe("verified");
});

describe("Amazon SNS", () => {
  const { secret: topic, signing } = snsTopic();
  const HOST = "https://sns.eu-west-1.amazonaws.com";

  /** The source is given a stand-in for `fetch`, so nothing here leaves the process. */
  function withAmazon(answer = () => new Response(amazonKey().publicKey)) {
    const fetched: string[] = [];
    const source = sources.ses({ topic, fetch: async (url) => (fetched.push(url), answer()) });
    const message = (fields: object) =>
      delivery(
        signDelivery(source, { secret: signing, body: { Type: "Notification", Message: "{}", ...fields } }).body,
      );
    return { source, fetched, message };
  }

  test.each([
    "http://sns.eu-west-1.amazonaws.com/a.pem",
    "https://sns.us-east-1.amazonaws.com/a.pem",
    `${HOST}.evil.example/a.pem`,
    `${HOST}@evil.example/a.pem`,
    `${HOST}:8443/a.pem`,
    `${HOST}/?Action=Unsubscribe&a.pem`,
    `${HOST}/a.txt`,
  ])("no certificate is fetched from %s", async (SigningCertURL) => {
    const { source, fetched, message } = withAmazon();
    expect(await verdict(source, message({ SigningCertURL }))).toBe("malformed");
    expect(fetched).toEqual([]);
  });

  test("both signature versions verify, with one fetch between them", async () => {
    const { source, fetched, message } = withAmazon();
    const messages = [message({ SignatureVersion: "1", Subject: null }), message({ Subject: "Zoë" })];
    expect(await Promise.all(messages.map((one) => verdict(source, one)))).toEqual(["verified", "verified"]);
    expect(fetched).toHaveLength(1);
  });

  test("another topic, raw delivery and another's X.509 certificate are refused", async () => {
    const { source, message } = withAmazon(() => new Response(rootCertificates[0]));
    expect(await verdict(source, message({ TopicArn: `${topic}2` }))).toBe("mismatch");
    expect(await verdict(source, { body: "{}", headers: { "x-amz-sns-rawdelivery": "true" } })).toBe("unsigned");
    expect(await verdict(source, message({}))).toBe("mismatch");
  });

  test("a captured message cannot be given a new id", async () => {
    const { source, message } = withAmazon();
    const captured = JSON.parse(`${message({ Subject: "Notice" }).body}`);
    const { MessageId, Subject, ...rest } = captured;
    const recut = { ...rest, MessageId: `${MessageId}\nSubject\n${Subject}` };
    expect(await verdict(source, { body: recut })).toBe("malformed");
    expect(eventIn(source, { ...captured, UnsubscribeURL: MessageId.slice(0, 20) }).id).toBe(MessageId);
  });

  test("a certificate that cannot be fetched is our fault, not a refusal", async () => {
    const { source, message } = withAmazon(() => new Response("", { status: 500 }));
    await expect(verdict(source, message({}))).rejects.toThrow("Amazon SNS answered 500");
  });

  test.each([
    ["SubscriptionConfirmation", `${HOST}/?Action=ConfirmSubscription`, 1],
    ["SubscriptionConfirmation", "https://evil.example/?Action=ConfirmSubscription", 0],
    ["UnsubscribeConfirmation", `${HOST}/?Action=ConfirmSubscription`, 0],
  ])("%s with %s is followed %d times", async (Type, SubscribeURL, times) => {
    const { source, fetched, message } = withAmazon();
    await source.handshake!(message({ Type, SubscribeURL, Token: "t" }));
    expect(fetched).toEqual(Array(times).fill(SubscribeURL));
  });
});
