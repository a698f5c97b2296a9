import { defineSource } from "../define.js";
import { iso } from "../fields.js";
import type { TimedOptions } from "../provider.js";
import { hmacScheme } from "../schemes/hmac.js";
import type { Source } from "../source.js";

/** Paddle Billing. */
export function paddle<Payload = unknown>(options: TimedOptions<Payload> = {}): Source<Payload> {
  return defineSource(
    {
      name: "paddle",
      takes: ["tolerance"],
      scheme: hmacScheme({
        header: "paddle-signature",
        prefix: "h1=",
        timestamp: { prefix: "ts=", separator: ";" },
        signed: "{timestamp}:{body}",
        tolerance: options.tolerance,
      }),
      id: "event_id",
      type: "event_type",
      time: "occurred_at",
      resource: "data.id",
      version: { header: "paddle-version" },
      sample: ({ id, type, time }) => ({
        event_id: id,
        event_type: type,
        occurred_at: iso(time),
        notification_id: "ntf_sample",
        data: { id: "txn_sample", status: "completed", custom_data: { order_id: "1001" } },
      }),
    },
    options,
  );
}
