// The providers' side of ../sources-sdks.test.ts: reads our deliveries and keys, and prints the SDKs' verdicts and own.
import { readFileSync } from "node:fs";
import https from "node:https";
import { parse } from "node:querystring";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import * as github from "@octokit/webhooks-methods";
import { Paddle } from "@paddle/paddle-node-sdk";
import { EventWebhook } from "@sendgrid/eventwebhook";
import "@shopify/shopify-api/adapters/node";
import { shopifyApi, ApiVersion } from "@shopify/shopify-api";
import { getHmac } from "@shopify/shopify-api/test-helpers";
import { isValidSlackRequest } from "@slack/bolt";
import { CloudEvent, HTTP } from "cloudevents";
import { Resend } from "resend";
import SnsValidator from "sns-validator";
import * as standard from "standardwebhooks";
import Stripe from "stripe";
import * as svix from "svix";
import twilio from "twilio";

const { keys, body, signed, certificate } = JSON.parse(readFileSync(0, "utf8"));
const asymmetric = new standard.WebhookAsymmetric("ep_1", [keys["standard-v2a"].secret]);

// The SNS validator downloads its certificate, and offers no other way to give it one.
https.get = (_, respond) => {
  respond(Object.assign(Readable.from([certificate]), { statusCode: 200 }));
  return { on() {} };
};

/** Each gives something truthy when it accepts, and otherwise throws or gives false. */
const verifiers = {
  stripe: ({ body, headers }, secret) => Stripe.webhooks.constructEvent(body, headers["stripe-signature"], secret),
  standard: ({ body, headers }, secret) => new standard.Webhook(secret).verify(body, headers),
  "standard-v2a": ({ body, headers }) => asymmetric.verify(body, headers),
  svix: ({ body, headers }, secret) => new svix.Webhook(secret).verify(body, headers),
  resend({ body, headers }, webhookSecret) {
    const named = Object.fromEntries(["id", "timestamp", "signature"].map((name) => [name, headers[`svix-${name}`]]));
    return new Resend("re_1").webhooks.verify({ payload: body, headers: named, webhookSecret });
  },
  github: ({ body, headers }, secret) => github.verify(secret, body, headers["x-hub-signature-256"]),
  async shopify({ body, headers }, apiSecretKey) {
    const app = {
      apiKey: "key",
      hostName: "app.example",
      apiVersion: Object.values(ApiVersion)[0],
      logger: { log() {} },
    };
    const rawRequest = {
      method: "POST",
      url: "/",
      headers: { ...headers, "x-shopify-shop-domain": "a.myshopify.com" },
    };
    return (await shopifyApi({ ...app, apiSecretKey }).webhooks.validate({ rawBody: body, rawRequest })).valid;
  },
  slack({ body, headers }, signingSecret) {
    const timestamp = Number(headers["x-slack-request-timestamp"]);
    return isValidSlackRequest({
      signingSecret,
      body,
      headers: { ...headers, "x-slack-request-timestamp": timestamp },
    });
  },
  paddle({ body, headers }, secret) {
    // It allows 5 s, less than a busy machine may take to get here.
    const signedAt = /ts=(\d+)/.exec(headers["paddle-signature"])[1] * 1000;
    const Real = Date;
    globalThis.Date = class extends Real {
      constructor(time = signedAt) {
        super(time);
      }
      static now = () => signedAt;
    };
    const verdict = new Paddle("key").webhooks.isSignatureValid(body, secret, headers["paddle-signature"]);
    return verdict.finally(() => (globalThis.Date = Real));
  },
  sendgrid({ body, headers }, secret) {
    const sdk = new EventWebhook();
    const [signature, time] = ["signature", "timestamp"].map((name) => headers[`x-twilio-email-event-webhook-${name}`]);
    return sdk.verifySignature(sdk.convertPublicKeyToECDSA(secret), body, signature, time);
  },
  ses({ body }) {
    const validator = new SnsValidator();
    return promisify(validator.validate).call(validator, JSON.parse(body));
  },
  twilio: ({ body, headers, url }, secret) =>
    twilio.validateRequest(secret, headers["x-twilio-signature"], url, parse(body)),
};

async function accepts(name, delivery) {
  try {
    return Boolean(await verifiers[name](delivery, keys[name].secret));
  } catch {
    return false;
  }
}

function standardHeaders(family, sign) {
  const now = new Date();
  const time = String(Math.floor(now / 1000));
  return {
    [`${family}-id`]: "msg_1",
    [`${family}-timestamp`]: time,
    [`${family}-signature`]: sign("msg_1", now, body),
  };
}

function byTwilio(path, content, fields) {
  const signature = twilio.getExpectedTwilioSignature(
    keys.twilio.secret,
    `https://hooks.example.com:443${path}`,
    fields,
  );
  return { url: path, body: content, headers: { "x-twilio-signature": signature } };
}

async function signAll() {
  const stripeHeader = Stripe.webhooks.generateTestHeaderString({ payload: body, secret: keys.stripe.secret });
  const signer = new standard.WebhookAsymmetricSigner(keys["standard-v2a"].signing);
  const headers = {
    stripe: { "stripe-signature": stripeHeader },
    standard: standardHeaders("webhook", (...given) => new standard.Webhook(keys.standard.secret).sign(...given)),
    "standard-v2a": standardHeaders("webhook", (...given) => signer.sign("ep_1", ...given)),
    svix: standardHeaders("svix", (...given) => new svix.Webhook(keys.svix.secret).sign(...given)),
    github: { "x-hub-signature-256": await github.sign(keys.github.secret, body) },
    shopify: { "x-shopify-hmac-sha256": getHmac(body, keys.shopify.secret) },
  };
  return {
    ...Object.fromEntries(Object.entries(headers).map(([name, headers]) => [name, { body, headers }])),
    twilio: byTwilio("/hooks/shop/twilio?a=1", "b=evt_1+%C3%AB&B=2&B=1", { b: "evt_1 ë", B: ["2", "1"] }),
    "twilio:json": byTwilio(`/hooks/shop/twilio?bodySHA256=${twilio.getExpectedBodyHash(body)}`, body, {}),
  };
}

const accepted = {};
for (const [name, { right, wrong }] of Object.entries(signed)) {
  accepted[name] = { right: await accepts(name, right), wrong: await accepts(name, wrong) };
}
const challenges = {
  standard: new standard.Webhook(keys.standard.secret).endpointVerificationResponse("c-1"),
  "standard-v2a": asymmetric.endpointVerificationResponse("c-1"),
};
const attributes = { id: "7", source: "/shop", type: "order.paid", subject: "1001", time: "2027-01-01T00:00:00Z" };
const event = new CloudEvent({ ...attributes, data: { name: "Zoë" } });
const cloudEvents = { binary: HTTP.binary(event), structured: HTTP.structured(event) };
console.log(JSON.stringify({ accepted, signed: await signAll(), challenges, cloudEvents }));
