import { ConfigError } from "../config/error.js";
import { liveSecrets, type Secrets } from "../config/secrets.js";
import type { Delivery, Refusal, Source } from "./source.js";

/** The name of the secret that verified a delivery, or why none of those tried did. */
export type Verdict = { secret: string } | (Refusal & { tried: string[] });

/**
 * Tries each live secret. Throws when the fault may be ours, as with a secret file that cannot be read, because
 * several providers drop an event for good on a 401.
 */
export async function authenticate(source: Source, delivery: Delivery, secrets: Secrets): Promise<Verdict> {
  const { live, fault: unread } = liveSecrets(secrets, delivery.receivedAt);
  let fault = unread;
  let telling: Refusal | undefined;
  for (const { name, value } of live) {
    try {
      const refusal = await source.verify(delivery, value);
      if (!refusal) return { secret: name };
      if (!telling || refusal.cause === "stale") telling = refusal;
    } catch (error) {
      fault ??= error;
    }
  }
  if (fault || !telling) throw fault ?? new ConfigError("Every secret of the source is past its end date.");
  return { ...telling, tried: live.map(({ name }) => name) };
}
