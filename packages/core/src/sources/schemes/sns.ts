import { createPublicKey, sign, verify, type KeyObject } from "node:crypto";
import { ConfigError } from "../../config/error.js";
import { milliseconds, type Duration } from "../../duration.js";
import { parseJson } from "../../json.js";
import { peek } from "../body.js";
import { at, header, iso, textAt } from "../fields.js";
import type { Answer, Delivery, Draft, Protocol, Refusal, Scheme } from "../source.js";
import { checkAge, malformed, MISMATCH, missing } from "./checks.js";

const TOPIC = /^arn:(aws|aws-cn|aws-us-gov):sns:([a-z]{2}(?:-[a-z]+)+-\d+):\d{12}:[\w.-]{1,256}$/;
const SIGNED_FIELDS = ["Message", "MessageId", "Subject", "Timestamp", "TopicArn", "Type"];
const CONFIRMATION_FIELDS = ["Message", "MessageId", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type"];
const FETCH_TIMEOUT_MS = 2000;
const MAX_CERTIFICATES = 100;
const MAX_FETCHES = 8;

export interface SnsOptions {
  /** How old a message may be. A retry keeps its first time, so it is 2 hours by default. */
  tolerance?: Duration;
  /** Fetches from Amazon's SNS hosts, as through a proxy. It is never given any other host's URL. */
  fetch?(url: string, init: RequestInit): Promise<Response>;
}

/** Amazon SNS. Any AWS customer's topic signs validly, so the "secret" is the ARN of a topic that is allowed. */
export function sns(options: SnsOptions): Scheme & Pick<Protocol, "handshake"> {
  const toleranceMs = milliseconds(options.tolerance ?? "2h");
  const get = async (url: string): Promise<string> => {
    const init = { redirect: "error", signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) } as const;
    const response = await (options.fetch ?? fetch)(url, init);
    const body = await response.text();
    if (!response.ok) throw new Error(`Amazon SNS answered ${response.status}.`);
    return body;
  };
  const certificate = certificates(get);

  async function verifyMessage(delivery: Delivery, topic: string): Promise<Refusal | undefined> {
    if (header(delivery, "x-amz-sns-rawdelivery")) return missing("signature, which raw message delivery leaves out,");
    const message = peek(delivery);
    const signature = textAt(message, "Signature");
    if (!signature) return missing("Signature in the body");
    if (at(message, "TopicArn") !== topic) return { cause: "mismatch", detail: "the topic is not an allowed one" };
    // Fields are joined by line breaks, so an id that swallowed the Subject would be a new event, validly signed.
    if (!/^[\w-]+$/.test(textAt(message, "MessageId") ?? "")) return malformed("the MessageId is not an id");
    const url = textAt(message, "SigningCertURL") ?? "";
    if (!/^[\w-]{1,200}\.pem$/.test(pathAtAmazon(url, topic) ?? "")) {
      return malformed("the SigningCertURL is not a certificate on the SNS host of the topic's region");
    }
    const digest = digestOf(message);
    if (!digest) return malformed("the SignatureVersion is neither 1 nor 2");
    if (!verify(digest, signedText(message), await certificate(url), Buffer.from(signature, "base64"))) return MISMATCH;
    return checkAge(textAt(message, "Timestamp") ?? "", delivery, toleranceMs);
  }

  async function handshake(delivery: Delivery): Promise<Answer | undefined> {
    const message = peek(delivery);
    if (at(message, "Type") !== "SubscriptionConfirmation") return undefined;
    const url = textAt(message, "SubscribeURL") ?? "";
    if (!pathAtAmazon(url, textAt(message, "TopicArn") ?? "")?.startsWith("?")) {
      return { body: "Not confirmed: the SubscribeURL is not on the SNS host of the topic's region." };
    }
    await get(url);
    return { body: "Subscribed." };
  }

  return { checkSecret: checkTopic, verify: verifyMessage, sign: signMessage, handshake };
}

function checkTopic(topic: string): void {
  if (!TOPIC.test(topic))
    throw new ConfigError("It is not a topic's ARN, like arn:aws:sns:us-east-1:123456789012:ses.");
}

function hostOf(topic: string): string | undefined {
  const [, partition, region] = TOPIC.exec(topic) ?? [];
  return region && `https://sns.${region}.amazonaws.com${partition === "aws-cn" ? ".cn" : ""}/`;
}

/** What follows the one host that may serve this topic. Comparing text leaves no room for a port or a user. */
function pathAtAmazon(url: string, topic: string): string | undefined {
  const host = hostOf(topic);
  return host && url.startsWith(host) ? url.slice(host.length) : undefined;
}

function digestOf(message: unknown): string | undefined {
  const version = textAt(message, "SignatureVersion");
  return version === "1" ? "sha1" : version === "2" ? "sha256" : undefined;
}

function signedText(message: unknown): Buffer {
  const fields = at(message, "Type") === "Notification" ? SIGNED_FIELDS : CONFIRMATION_FIELDS;
  const lines = fields.map((name) => {
    const value = at(message, name);
    return typeof value === "string" ? `${name}\n${value}\n` : "";
  });
  return Buffer.from(lines.join(""));
}

/** Only certificates that were fetched are kept, so that made-up URLs cannot push out a real one. */
function certificates(get: (url: string) => Promise<string>): (url: string) => KeyObject | Promise<KeyObject> {
  const known = new Map<string, KeyObject>();
  const fetching = new Map<string, Promise<KeyObject>>();
  async function download(url: string): Promise<KeyObject> {
    const key = createPublicKey(await get(url));
    if (known.size >= MAX_CERTIFICATES) known.clear();
    known.set(url, key);
    return key;
  }
  return (url) => {
    const key = known.get(url) ?? fetching.get(url);
    if (key) return key;
    if (fetching.size >= MAX_FETCHES) throw new Error("Too many SNS certificates are being fetched at once.");
    const running = download(url).finally(() => fetching.delete(url));
    fetching.set(url, running);
    return running;
  };
}

/** For a stand-in that serves the certificate. The secret is the topic's ARN, then a line break and a private key. */
function signMessage(draft: Draft, secret: string): Draft {
  const [, topic = "", key] = /^(\S+)\s+(-----.*)$/s.exec(secret) ?? [];
  if (!key) throw new ConfigError("Only Amazon can sign an SNS message. Send to SES's mailbox simulator to get one.");
  const content = draft.body.toString();
  const given = content.includes('"Type"') ? parseJson(content) : undefined;
  const message = {
    Type: "Notification",
    MessageId: draft.id,
    TopicArn: topic,
    Timestamp: iso(draft.time),
    SignatureVersion: "2",
    SigningCertURL: `${hostOf(topic)}SimpleNotificationService-sample.pem`,
    ...(at(given, "Type") ? Object(given) : { Message: content }),
  };
  const signature = sign(digestOf(message), signedText(message), key).toString("base64");
  const headers = { "content-type": "text/plain; charset=UTF-8", ...draft.headers };
  return { ...draft, headers, body: Buffer.from(JSON.stringify({ ...message, Signature: signature })) };
}
