import { defineSource } from "../define.js";
import { at, iso, seconds } from "../fields.js";
import type { TimedOptions } from "../provider.js";
import { hmacScheme } from "../schemes/hmac.js";
import type { Source } from "../source.js";

/** Stripe's snapshot and thin events. */
export function stripe<Payload = unknown>(options: TimedOptions<Payload> = {}): Source<Payload> {
  return defineSource(
    {
      name: "stripe",
      takes: ["tolerance"],
      scheme: hmacScheme({
        header: "stripe-signature",
        prefix: "v1=",
        timestamp: { prefix: "t=" },
        signed: "{timestamp}.{body}",
        tolerance: options.tolerance,
      }),
      id: "id",
      type: "type",
      time: "created",
      resource: ["data.object.id", "related_object.id"],
      version: "api_version",
      accounts: (event) => [at(event, "account"), at(event, "context")],
      sample,
    },
    options,
  );
}

const sample: Source["sample"] = ({ id, type, time }) => {
  if (/^v\d\./.test(type)) {
    const related_object = { id: "acct_sample", type: "v2.core.account", url: "/v2/core/accounts/acct_sample" };
    return { id, object: "v2.core.event", type, created: iso(time), livemode: false, related_object };
  }
  const kind = type.split(".").slice(0, -1).join(".");
  const object = { id: `${kind}_sample`, object: kind, amount: 4200, currency: "usd", metadata: { order_id: "1001" } };
  const created = seconds(time);
  return { id, object: "event", api_version: "2025-09-30.clover", type, created, livemode: false, data: { object } };
};
