import { hash, randomBytes } from "node:crypto";
import { ConfigError } from "@oncepost/core/config/error";
import { setting } from "@oncepost/runtime/service/settings";
import type { Queryable } from "@oncepost/runtime/store/database";
import { tokenByHash } from "@oncepost/runtime/store/tokens";
import type { Caller } from "./api/access.js";
import { Refusal } from "./handler.js";

export const ROOT: Caller = { name: "root", role: "operator", tenant: null };
const SHORTEST = 20;

export function newSecret(): string {
  return `oncepost_${randomBytes(24).toString("base64url")}`;
}

/** Only digests are stored and compared, so neither the database nor timing gives a token away. */
export function hashOf(secret: string): string {
  return hash("sha256", secret);
}

/** Gives a function that says whose `Authorization` header this is. The root token is how the first others are made. */
export function authenticator(db: Queryable): (header: string | undefined) => Promise<Caller> {
  const root = setting("ONCEPOST_ROOT_TOKEN");
  if (root !== undefined && (root.length < SHORTEST || /[^!-~]/.test(root))) {
    throw new ConfigError(
      `ONCEPOST_ROOT_TOKEN must be at least ${SHORTEST} ASCII characters, with no spaces. Try: openssl rand -hex 24`,
    );
  }
  const rootHash = root && hashOf(root);
  return async (header) => {
    const secret = /^Bearer +(\S+)$/i.exec(header ?? "")?.[1];
    if (!secret) throw new Refusal(401, 'Send a token, as "Authorization: Bearer TOKEN".');
    const caller = hashOf(secret) === rootHash ? ROOT : await tokenByHash(db, hashOf(secret));
    if (!caller) throw new Refusal(401, "The token is not known, or was revoked.");
    return caller;
  };
}
