import { defineSource } from "../define.js";
import { iso } from "../fields.js";
import type { EventFields, Provider, SourceOptions } from "../provider.js";
import {
  STANDARD_FIRST,
  standardGreeting,
  standardScheme,
  SVIX_FIRST,
  type StandardOptions,
} from "../schemes/standard.js";
import type { Source } from "../source.js";

/** The specification only recommends where type and time go, so a provider may need them named. */
export type StandardWebhooksOptions<Payload = unknown> = SourceOptions<Payload> &
  StandardOptions &
  Pick<EventFields, "type" | "time" | "version">;

/** Any provider that follows Standard Webhooks, with a shared secret or a public key. */
export function standardWebhooks<Payload = unknown>(options: StandardWebhooksOptions<Payload> = {}): Source<Payload> {
  return defineSource(standard("standard-webhooks", STANDARD_FIRST, options), options);
}

/** Any provider that sends through Svix. */
export function svix<Payload = unknown>(options: StandardWebhooksOptions<Payload> = {}): Source<Payload> {
  return defineSource(standard("svix", SVIX_FIRST, options), options);
}

function standard(name: string, families: readonly string[], options: StandardWebhooksOptions): Provider {
  return {
    name,
    takes: ["tolerance", "endpointId", "type", "time", "version"],
    scheme: standardScheme(families, options),
    greet: standardGreeting(options),
    id: families.map((family) => ({ header: `${family}-id` })),
    type: options.type ?? ["type", "event_type", "eventType", "event"],
    time: options.time ?? "timestamp",
    version: options.version,
    resource: "data.id",
    sample: ({ type, time }) => ({ type, timestamp: iso(time), data: { id: "1001" } }),
  };
}
