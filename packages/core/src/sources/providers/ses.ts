import type { Secrets } from "../../config/secrets.js";
import type { FeedbackKind } from "../../projections/feedback.js";
import { parseJson } from "../../json.js";
import { peek } from "../body.js";
import { amazonVerdict, classifyBounce, isAmazonSuppression } from "../bounces.js";
import { defineSource } from "../define.js";
import { at, iso, listAt, textAt, type Field } from "../fields.js";
import type { Report, SourceOptions } from "../provider.js";
import { addresses, forRecipients, mailboxes, operationTag, table } from "../reports.js";
import { sns, type SnsOptions } from "../schemes/sns.js";
import type { Source } from "../source.js";

const INBOUND = "Received";
/** The objects that hold an event's own time. `mail` holds the time of sending, so it comes last. */
const DETAILS = [
  "bounce",
  "complaint",
  "delivery",
  "deliveryDelay",
  "open",
  "click",
  "subscription",
  "receipt",
  "mail",
];

export interface SesOptions<Payload = unknown> extends Omit<SourceOptions<Payload>, "secret">, SnsOptions {
  /** The ARN of each SNS topic that may post here. A tenant gives its own among its `secrets`. */
  topic?: Secrets;
}

const kindOf = table<FeedbackKind>({
  Send: "sent",
  Reject: "failed",
  "Rendering Failure": "failed",
  Open: "opened",
  Click: "clicked",
});

/** Amazon SES, through SNS. The payload is the SES event, taken out of its SNS message. */
export function ses<Payload = unknown>(options: SesOptions<Payload> = {}): Source<Payload> {
  const { handshake, ...scheme } = sns(options);
  return defineSource(
    {
      name: "ses",
      takes: ["topic", "tolerance", "fetch"],
      scheme,
      handshake,
      credential: unsubscribeUrl,
      split: (message) => [eventIn(message)],
      id: ofMessage("MessageId"),
      type: ["eventType", "notificationType", ofMessage("Type")],
      time: [...DETAILS.map((name) => `${name}.timestamp`), ofMessage("Timestamp")],
      resource: "mail.messageId",
      accounts: (event) => mailboxes(listAt(event, "receipt", "recipients")),
      isFeedback: (type) => type !== INBOUND,
      reports: (event, type) =>
        reports(event, type).map((report) => ({
          ...report,
          messageId: textAt(event, "mail", "messageId"),
          operationId: operationTag(at(event, "mail", "tags")),
        })),
      sample,
    },
    "topic" in options ? { ...options, secret: options.topic } : options,
  );
}

function ofMessage(name: string): Field {
  return (_, delivery) => at(peek(delivery), name);
}

/** It is not signed, so anything but a link could be a piece of the signed id, put there to have that changed. */
function unsubscribeUrl(message: unknown): string | undefined {
  const url = textAt(message, "UnsubscribeURL");
  return url?.startsWith("https://sns.") ? url : undefined;
}

/** At set-up, and when a subscription ends, the message is a sentence. */
function eventIn(message: unknown): unknown {
  const content = textAt(message, "Message") ?? "";
  return /^\s*\{/.test(content) ? parseJson(content) : { message: content };
}

function reports(event: unknown, type: string): Report[] {
  const everyone = addresses(listAt(event, "mail", "destination"));
  const each = (kind: FeedbackKind, ...path: string[]): Report[] =>
    listAt(event, ...path).map((one) => ({ kind, recipient: addresses([at(one, "emailAddress") ?? one])[0] }));
  switch (type) {
    case "Bounce":
      return bounces(at(event, "bounce"));
    case "Complaint":
      if (at(event, "complaint", "complaintFeedbackType") === "not-spam") return [];
      return each("complained", "complaint", "complainedRecipients");
    case "Delivery":
      return each("delivered", "delivery", "recipients");
    case "DeliveryDelay":
      return each("delayed", "deliveryDelay", "delayedRecipients");
    case "Subscription":
      return optsOut(at(event, "subscription")) ? forRecipients({ kind: "unsubscribed" }, everyone) : [];
    default: {
      const kind = kindOf(type);
      return kind ? forRecipients({ kind }, everyone) : [];
    }
  }
}

function bounces(bounce: unknown): Report[] {
  const subtype = textAt(bounce, "bounceSubType");
  const verdict = amazonVerdict(textAt(bounce, "bounceType"), subtype);
  return listAt(bounce, "bouncedRecipients").map((one) => {
    const [recipient] = addresses([at(one, "emailAddress")]);
    if (isAmazonSuppression(subtype)) return { kind: "suppressed", recipient };
    const evidence = [textAt(one, "status"), textAt(one, "diagnosticCode")];
    return { kind: "bounced", recipient, bounce: classifyBounce(verdict, ...evidence) };
  });
}

function optsOut(subscription: unknown): boolean {
  const left = (preferences: string): unknown[] =>
    listAt(subscription, preferences, "topicSubscriptionStatus")
      .filter((topic) => at(topic, "subscriptionStatus") === "OptOut")
      .map((topic) => at(topic, "topicName"));
  const before = new Set(left("oldTopicPreferences"));
  const all = at(subscription, "newTopicPreferences", "unsubscribeAll") === true;
  return all || left("newTopicPreferences").some((topic) => !before.has(topic));
}

const sample: Source["sample"] = ({ type, time }) => {
  const [timestamp, emailAddress] = [iso(time), "ada@example.com"];
  const bouncedRecipients = [{ emailAddress, status: "5.1.1" }];
  return {
    eventType: type,
    mail: { timestamp, messageId: "0100018c-sample-000000", destination: [emailAddress] },
    ...(type === "Delivery" && { delivery: { timestamp, recipients: [emailAddress] } }),
    ...(type === "Bounce" && { bounce: { timestamp, bounceType: "Permanent", bouncedRecipients } }),
  };
};
