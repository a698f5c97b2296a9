import { peek } from "../body.js";
import { defineSource } from "../define.js";
import { at, seconds, textAt } from "../fields.js";
import type { TimedOptions } from "../provider.js";
import { hmacScheme } from "../schemes/hmac.js";
import type { Answer, Delivery, Source } from "../source.js";

const SSL_CHECK = /^(token=\w*&)?ssl_check=1(&token=\w*)?$/;

/** Slack's Events API, slash commands and interactions. A type is the event and its subtype, or the command. */
export function slack<Payload = unknown>(options: TimedOptions<Payload> = {}): Source<Payload> {
  return defineSource(
    {
      name: "slack",
      takes: ["tolerance"],
      scheme: hmacScheme({
        header: "x-slack-signature",
        prefix: "v0=",
        timestamp: { header: "x-slack-request-timestamp" },
        signed: "v0:{timestamp}:{body}",
        tolerance: options.tolerance,
      }),
      id: ["event_id", "trigger_id"],
      type: [eventType, "command", "type"],
      time: "event_time",
      resource,
      accounts: (payload) => [team(payload), at(payload, "enterprise_id")],
      credential: (body) => textAt(body, "token"),
      // Slack shows a command's answer to the person who typed it.
      acknowledgement: {},
      greet: ({ body }) => (body.length < 200 && SSL_CHECK.test(body.toString()) ? {} : undefined),
      handshake,
      sample({ id, type, time }) {
        const [kind, subtype] = type.split(".");
        const event = {
          type: kind,
          subtype,
          channel: "C0SAMPLE",
          user: "U0SAMPLE",
          text: "Hello",
          ts: `${time / 1000}`,
        };
        return { type: "event_callback", team_id: "T0SAMPLE", event_id: id, event_time: seconds(time), event };
      },
    },
    options,
  );
}

function handshake(delivery: Delivery): Answer | undefined {
  const body = delivery.body.includes("url_verification") ? peek(delivery) : undefined;
  if (at(body, "type") !== "url_verification") return undefined;
  const challenge = textAt(body, "challenge");
  return { headers: { "content-type": "application/json" }, body: JSON.stringify({ challenge }) };
}

function eventType(payload: unknown): string | undefined {
  const [type, subtype] = [textAt(payload, "event", "type"), textAt(payload, "event", "subtype")];
  return type && subtype ? `${type}.${subtype}` : type;
}

function team(payload: unknown): string | undefined {
  return textAt(payload, "team_id") ?? textAt(payload, "team", "id");
}

const CHANNELS = ["event.channel", "event.channel.id", "event.item.channel", "channel_id", "channel.id"];

function resource(payload: unknown): string {
  const channel = CHANNELS.map((path) => textAt(payload, ...path.split("."))).find(Boolean);
  return [team(payload), channel].filter(Boolean).join("/");
}
