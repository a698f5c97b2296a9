import { generateKeyPairSync, randomBytes, randomInt } from "node:crypto";
import { sources, type Secrets, type Source } from "oncepost";

/** What the ingress is given, and what the provider signs with. */
export interface Keys {
  secret: string;
  signing: string;
}

export interface ProviderCase {
  /** `amazon` stands in for the SNS hosts. */
  source(secret: Secrets, amazon?: (url: string, init: RequestInit) => Promise<Response>): Source;
  keys(): Keys;
  type: string;
  /** Its signature covers a time. */
  timed?: boolean;
  /** Its signature leaves the event's content out, or it has none. */
  bodyUnsigned?: boolean;
  /** The header with an event id that no signature covers. */
  unsignedId?: string;
  feedback?: boolean;
}

export const PUBLIC_URL = "https://hooks.example.com";

const shared = (secret: string): Keys => ({ secret, signing: secret });
const text = () => shared(randomBytes(16).toString("hex"));
const whsec = () => shared(`whsec_${randomBytes(24).toString("base64")}`);

export function ed25519(): Keys {
  const { x, d } = generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" });
  const base64 = (part = "") => Buffer.from(part, "base64url").toString("base64");
  return { secret: `whpk_${base64(x)}`, signing: `whsk_${base64(d)}` };
}

export function ecdsa(): Keys {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return {
    secret: publicKey.export({ format: "der", type: "spki" }).toString("base64"),
    signing: privateKey.export({ format: "pem", type: "pkcs8" }).toString(),
  };
}

let rsa: { publicKey: string; privateKey: string } | undefined;

/** The one key with which the stand-in for Amazon signs for every topic. */
export function amazonKey() {
  return (rsa ??= generateKeyPairSync("rsa", {
    modulusLength: 2048,
    publicKeyEncoding: { format: "pem", type: "spki" },
    privateKeyEncoding: { format: "pem", type: "pkcs8" },
  }));
}

export function snsTopic(): Keys {
  const secret = `arn:aws:sns:eu-west-1:123456789012:ses-${randomInt(1e9)}`;
  return { secret, signing: `${secret}\n${amazonKey().privateKey}` };
}

const inProcessAmazon = async () => new Response(amazonKey().publicKey);

/** Every source, as the suites that all must pass see it. */
export const PROVIDERS: Record<string, ProviderCase> = {
  stripe: { source: (secret) => sources.stripe({ secret }), keys: whsec, type: "charge.refunded", timed: true },
  "stripe-thin": {
    source: (secret) => sources.stripe({ secret }),
    keys: whsec,
    type: "v2.core.account.updated",
    timed: true,
  },
  standard: { source: (secret) => sources.standardWebhooks({ secret }), keys: whsec, type: "a.b", timed: true },
  svix: { source: (secret) => sources.svix({ secret }), keys: whsec, type: "a.b", timed: true },
  "svix-v1a": { source: (secret) => sources.svix({ secret }), keys: ed25519, type: "a.b", timed: true },
  "standard-v2a": {
    source: (secret) => sources.standardWebhooks({ secret, endpointId: "ep_1" }),
    keys: ed25519,
    type: "a.b",
    timed: true,
  },
  resend: {
    source: (secret) => sources.resend({ secret }),
    keys: whsec,
    type: "email.bounced",
    timed: true,
    feedback: true,
  },
  "resend-inbox": {
    source: (secret) => sources.resend({ secret }),
    keys: whsec,
    type: "inbox.email.received",
    timed: true,
  },
  mailblastr: {
    source: (secret) => sources.mailblastr({ secret }),
    keys: text,
    type: "email.delivered",
    timed: true,
    feedback: true,
  },
  moosewave: {
    source: (secret) => sources.moosewave({ secret }),
    keys: text,
    type: "email.delivered",
    timed: true,
    feedback: true,
  },
  github: {
    source: (secret) => sources.github({ secret }),
    keys: text,
    type: "issues.opened",
    unsignedId: "x-github-delivery",
  },
  shopify: {
    source: (secret) => sources.shopify({ secret }),
    keys: text,
    type: "orders/paid",
    unsignedId: "x-shopify-webhook-id",
  },
  slack: { source: (secret) => sources.slack({ secret }), keys: text, type: "app_mention", timed: true },
  twilio: {
    source: (secret) => sources.twilio({ secret, url: PUBLIC_URL }),
    keys: text,
    type: "message.delivered",
    unsignedId: "i-twilio-idempotency-token",
  },
  paddle: { source: (secret) => sources.paddle({ secret }), keys: text, type: "transaction.completed", timed: true },
  sendgrid: {
    source: (secret) => sources.sendgrid({ secret }),
    keys: ecdsa,
    type: "bounce",
    timed: true,
    feedback: true,
  },
  mailgun: {
    source: (secret) => sources.mailgun({ secret }),
    keys: text,
    type: "delivered",
    timed: true,
    bodyUnsigned: true,
    feedback: true,
  },
  postmark: {
    source: (secret) => sources.postmark({ secret }),
    keys: () => shared(`hooks:${randomBytes(16).toString("hex")}`),
    type: "Bounce",
    bodyUnsigned: true,
    unsignedId: "x-pm-webhook-trace-id",
    feedback: true,
  },
  ses: {
    source: (topic, fetch = inProcessAmazon) => sources.ses({ topic, fetch }),
    keys: snsTopic,
    type: "Bounce",
    timed: true,
    feedback: true,
  },
  cloudevents: {
    source: (secret) => sources.cloudEvents({ secret }),
    keys: text,
    type: "com.example.order.paid",
    bodyUnsigned: true,
  },
  hmac: {
    source: (secret) =>
      sources.hmac({
        secret,
        header: "X-Acme-Signature",
        prefix: "sha512=",
        digest: "sha512",
        encoding: "base64url",
        signed: "{timestamp}|{body}",
        timestamp: { header: "X-Acme-Time" },
        id: { header: "X-Acme-Delivery" },
        type: "meta.kind",
        time: "meta.at",
        resource: "order.id",
      }),
    keys: text,
    type: "order.paid",
    timed: true,
    unsignedId: "x-acme-delivery",
  },
  custom: {
    source: (secret) =>
      sources.custom({
        secret,
        verify: async ({ headers }, value) => headers["x-token"] === value,
        sign: (draft, value) => ({ ...draft, headers: { "x-token": value } }),
      }),
    keys: text,
    type: "order.paid",
    bodyUnsigned: true,
  },
};
