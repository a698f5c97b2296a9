import { createHmac, timingSafeEqual } from "node:crypto";
import { ConfigError } from "../config/error.js";
import { liveSecrets, type Secrets } from "../config/secrets.js";
import type { Rendering } from "../rules/step.js";

/** Where the ingress serves the links. */
export const UNSUBSCRIBE_PATH = "/unsubscribe";
const SIGNATURE_BYTES = 16;
const SHORTEST_SECRET = 16;

/** What a link stands for. The address is not in it: the operation knows that. */
export interface Leave {
  tenant: string;
  category: string;
  operationId: string;
}

/** The link by which this mail's recipient leaves its category, if that is optional. It never expires. */
export function unsubscribeLink({ config, tenant, rule, operationId }: Rendering): string | undefined {
  const { unsubscribe } = config;
  const { category } = rule;
  if (category === undefined || !unsubscribe?.categories.includes(category)) return undefined;
  const token = signLeave(unsubscribe.secret, { tenant: tenant.name, category, operationId });
  return `${new URL(unsubscribe.url).href.replace(/\/+$/, "")}${UNSUBSCRIBE_PATH}/${token}`;
}

/** Signs with the first secret. */
function signLeave(secrets: Secrets, { tenant, category, operationId }: Leave): string {
  const claim = Buffer.from(`${tenant}/${category}/${operationId}`);
  return Buffer.concat([signature(keysOf(secrets)[0]!, claim), claim]).toString("base64url");
}

/** Undefined unless one of the secrets signed it. */
export function readLeave(secrets: Secrets, token: string): Leave | undefined {
  const bytes = Buffer.from(token, "base64url");
  const [given, claim] = [bytes.subarray(0, SIGNATURE_BYTES), bytes.subarray(SIGNATURE_BYTES)];
  if (claim.length === 0 || !keysOf(secrets).some((key) => timingSafeEqual(given, signature(key, claim)))) {
    return undefined;
  }
  const [tenant = "", category = "", operationId = ""] = claim.toString().split("/");
  return { tenant, category, operationId };
}

/** Throws a ConfigError when no secret can be used. */
export function keysOf(secrets: Secrets): string[] {
  const { live, fault } = liveSecrets(secrets, Date.now());
  if (live.length === 0) throw fault ?? new ConfigError("Every unsubscribe secret is past its end date.");
  const short = live.find(({ value }) => value.length < SHORTEST_SECRET);
  if (short)
    throw new ConfigError(`The unsubscribe secret ${short.name} must have ${SHORTEST_SECRET} characters or more.`);
  return live.map(({ value }) => value);
}

function signature(key: string, claim: Buffer): Buffer {
  return createHmac("sha256", key).update("unsubscribe\n").update(claim).digest().subarray(0, SIGNATURE_BYTES);
}
