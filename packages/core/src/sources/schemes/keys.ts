import { createPrivateKey, createPublicKey, sign, verify, type KeyObject } from "node:crypto";
import { ConfigError } from "../../config/error.js";
import type { Algorithm, Message } from "./hmac.js";

const MAX_KEYS = 20_000;

export interface KeyPairOptions {
  /** Null for Ed25519, which has its own. */
  digest: string | null;
  encoding: "hex" | "base64";
  publicKey(secret: string): KeyObject;
  privateKey(secret: string): KeyObject;
  /** What is signed, where that is not the message itself. */
  input?(message: Buffer): Buffer;
}

/** Signatures that a private key makes and a public key checks. */
export function keyPairAlgorithm(options: KeyPairOptions): Algorithm {
  const { digest, encoding, input = (message) => message } = options;
  const bytes = (message: Message): Buffer =>
    input(Buffer.concat(message.map((piece) => (typeof piece === "string" ? Buffer.from(piece) : piece))));
  // Parsing a key costs more than checking a signature with it.
  const parsed = new Map<string, KeyObject>();
  const publicKey = (secret: string): KeyObject => {
    if (parsed.size >= MAX_KEYS) parsed.clear();
    if (!parsed.has(secret)) parsed.set(secret, parse(options.publicKey, secret, "It is not a public key."));
    return parsed.get(secret)!;
  };
  return {
    checkSecret: publicKey,
    sign(message, secret) {
      const key = parse(options.privateKey, secret, "This provider signs with a private key, and none was given.");
      return sign(digest, bytes(message), key).toString(encoding);
    },
    matches(message, signatures, secret) {
      const [signed, key] = [bytes(message), publicKey(secret)];
      return signatures.some((signature) => verify(digest, signed, key, Buffer.from(signature, encoding)));
    },
  };
}

/** PEM, or the base64 between its first and last lines. A private key in PEM gives its public half. */
export const PEM_KEYS: Pick<KeyPairOptions, "publicKey" | "privateKey"> = {
  publicKey: (text) =>
    createPublicKey(text.includes("-----") ? text : { key: Buffer.from(text, "base64"), format: "der", type: "spki" }),
  privateKey: (text) => createPrivateKey(text),
};

function parse(read: (secret: string) => KeyObject, secret: string, complaint: string): KeyObject {
  try {
    return read(secret);
  } catch {
    throw new ConfigError(complaint);
  }
}
