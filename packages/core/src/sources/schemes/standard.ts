import { createHmac, createPrivateKey, createPublicKey, hash, type KeyObject } from "node:crypto";
import { ConfigError } from "../../config/error.js";
import type { Duration } from "../../duration.js";
import { header } from "../fields.js";
import type { Protocol, Scheme } from "../source.js";
import { headerScheme, hmacScheme, type Layout } from "./hmac.js";
import { keyPairAlgorithm, type KeyPairOptions } from "./keys.js";

/** Both spellings of the headers are accepted. The first is preferred, and is the one to send. */
export const SVIX_FIRST = ["svix", "webhook"] as const;
export const STANDARD_FIRST = ["webhook", "svix"] as const;

const ED25519_BYTES = 32;
/** What precedes an Ed25519 seed in PKCS #8 (RFC 8410). */
const PKCS8_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");

export interface StandardOptions {
  tolerance?: Duration;
  /** The endpoint's id at the provider, which `v2a` signatures cover. */
  endpointId?: string;
}

export function standardLayout(families: readonly string[], tolerance: Duration | undefined): Layout {
  return {
    header: families.map((family) => `${family}-signature`),
    idHeader: families.map((family) => `${family}-id`),
    timestamp: { header: families.map((family) => `${family}-timestamp`) },
    signed: "{id}.{timestamp}.{body}",
    tolerance,
  };
}

export function standardKey(secret: string): Buffer {
  const encoded = secret.replace(/^whsec_/, "");
  if (!/^[\w+/-]{2,}={0,2}$/.test(encoded)) throw new ConfigError('It is not "whsec_" followed by base64.');
  return Buffer.from(encoded, "base64");
}

/** Standard Webhooks. A `whsec_` secret checks `v1`; a `whpk_` key checks `v1a`, or `v2a` given an endpoint id. */
export function standardScheme(families: readonly string[], { tolerance, endpointId }: StandardOptions): Scheme {
  if (endpointId !== undefined && !/^[^.{}]+$/.test(endpointId)) {
    throw new ConfigError("An endpointId cannot be empty or hold a dot or a brace.");
  }
  const layout = standardLayout(families, tolerance);
  const ed25519: KeyPairOptions = { digest: null, encoding: "base64", publicKey, privateKey };
  const symmetric = hmacScheme({ ...layout, prefix: "v1,", encoding: "base64", key: standardKey });
  const asymmetric = endpointId
    ? headerScheme(
        { ...layout, prefix: "v2a,", signed: `${endpointId}.${layout.signed}` },
        keyPairAlgorithm({ ...ed25519, input: (message) => hash("sha256", message, "buffer") }),
      )
    : headerScheme({ ...layout, prefix: "v1a," }, keyPairAlgorithm(ed25519));
  const schemeOf = (secret: string): Required<Scheme> => (isAsymmetric(secret) ? asymmetric : symmetric);
  return {
    signs: "bytes",
    checkSecret: (secret) => schemeOf(secret).checkSecret(secret),
    verify: (delivery, secret) => schemeOf(secret).verify(delivery, secret),
    sign: (draft, secret) => schemeOf(secret).sign(draft, secret),
  };
}

/** Proves to the provider that this endpoint has the first secret, by a key that can sign no webhook. */
export function standardGreeting({ endpointId }: StandardOptions): Protocol["greet"] {
  return (delivery, [secret]) => {
    const challenge = header(delivery, "webhook-challenge");
    if (!challenge || !secret) return undefined;
    const [tag, key] = isAsymmetric(secret)
      ? ["v2a", Buffer.concat([rawKey(publicKey(secret)), Buffer.from(`.${endpointId ?? ""}`)])]
      : ["v1", standardKey(secret)];
    const derived = createHmac("sha256", key).update("wev-v1").digest();
    const response = createHmac("sha256", derived).update(challenge).digest("base64");
    return { headers: { "webhook-challenge-response": `${tag},${response}` } };
  };
}

function isAsymmetric(secret: string): boolean {
  return secret.startsWith("whpk_") || secret.startsWith("whsk_");
}

function publicKey(secret: string): KeyObject {
  if (secret.startsWith("whsk_")) return createPublicKey(privateKey(secret));
  const x = Buffer.from(secret.slice("whpk_".length), "base64").toString("base64url");
  return createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x }, format: "jwk" });
}

function privateKey(secret: string): KeyObject {
  if (!secret.startsWith("whsk_")) throw new Error("not a private key");
  const seed = Buffer.from(secret.slice("whsk_".length), "base64").subarray(0, ED25519_BYTES);
  return createPrivateKey({ key: Buffer.concat([PKCS8_PREFIX, seed]), format: "der", type: "pkcs8" });
}

function rawKey(key: KeyObject): Buffer {
  return key.export({ format: "der", type: "spki" }).subarray(-ED25519_BYTES);
}
