// Each mail provider's events, in neutral words.
import { classifyBounce } from "@oncepost/core/sources/bounces";
import { sources } from "oncepost";
import { eventIn } from "./support/deliveries.js";

const OP = "0b9e6a54-7c1d-4f2a-9d3e-5a6b7c8d9e0f";
const ADA = "ada@example.com";
const ISO = "2027-01-01T12:00:00.000Z";
const TIME = Date.parse(ISO);

const resend = (type: string, data = {}) => ({
  type,
  created_at: ISO,
  data: { email_id: "m", to: [`Ada <${ADA}>`], tags: { op_id: OP }, ...data },
});
const sendgrid = (event: string, rest = {}) => [
  { event, email: ADA, timestamp: TIME / 1000, sg_message_id: "m.filter1.2", op_id: OP, ...rest },
];
const mailgun = (event: string, rest = {}) => ({
  "event-data": {
    event,
    timestamp: TIME / 1000,
    recipient: ADA,
    message: { headers: { "message-id": "m@shop.example" } },
    "user-variables": { op_id: OP },
    ...rest,
  },
});
const postmark = (RecordType: string, rest = {}) => ({
  RecordType,
  MessageID: "m",
  Metadata: { op_id: OP },
  ...(/Bounce|Spam/.test(RecordType) ? { Email: ADA, BouncedAt: ISO } : { Recipient: ADA, ReceivedAt: ISO }),
  ...rest,
});
const moosewave = (type: string, data = {}) => ({
  event: {
    type,
    occurred_at: ISO,
    data: { email_id: "m", recipient: ADA, tags: [{ name: "op_id", value: OP }], ...data },
  },
});
const ses = (eventType: string, details: Record<string, object> = {}, destination = [ADA]) => {
  const timed = Object.entries(details).map(([name, detail]) => [name, { timestamp: ISO, ...detail }]);
  const mail = {
    messageId: "m",
    timestamp: timed.length ? "2020-01-01T00:00Z" : ISO,
    destination,
    tags: { op_id: [OP] },
  };
  return { MessageId: "sns", Message: JSON.stringify({ eventType, mail, ...Object.fromEntries(timed) }) };
};
const sesBounce = (bounceType: string, bounceSubType: string, recipient = {}) =>
  ses("Bounce", { bounce: { bounceType, bounceSubType, bouncedRecipients: [{ emailAddress: ADA, ...recipient }] } });
const permanent = (message: string, subType = "General") => ({ bounce: { type: "Permanent", subType, message } });

/** The source, the body, and the kind with any bounce class. Empty where the event says nothing of delivery. */
const CASES: [keyof typeof sources, unknown, string][] = [
  ["resend", resend("email.sent"), "sent"],
  ["resend", resend("email.delivery_delayed"), "delayed"],
  ["resend", resend("email.complained"), "complained"],
  ["resend", resend("email.suppressed"), "suppressed"],
  ["resend", resend("email.scheduled"), ""],
  [
    "resend",
    resend("email.bounced", permanent("Hard bounces can have a negative impact on your reputation.")),
    "bounced address",
  ],
  ["resend", resend("email.bounced", permanent("550 5.7.1 Message rejected")), "bounced policy"],
  ["resend", resend("email.bounced", permanent("", "Suppressed")), "suppressed"],
  ["resend", resend("email.bounced", { bounce: { type: "Transient", subType: "MailboxFull" } }), "bounced soft"],
  ["resend", resend("email.bounced", { bounce: null }), "bounced undetermined"],
  ["mailblastr", resend("email.unsubscribed"), "unsubscribed"],
  ["mailblastr", resend("email.replied"), ""],
  ["sendgrid", sendgrid("processed"), "sent"],
  ["sendgrid", sendgrid("deferred"), "delayed"],
  ["sendgrid", sendgrid("spamreport"), "complained"],
  ["sendgrid", sendgrid("group_unsubscribe"), "unsubscribed"],
  ["sendgrid", sendgrid("group_resubscribe"), ""],
  ["sendgrid", sendgrid("constructor"), ""],
  ["sendgrid", sendgrid("bounce", { type: "bounce", status: "5.0.0" }), "bounced address"],
  ["sendgrid", sendgrid("bounce", { type: "bounce", bounce_classification: "Reputation" }), "bounced policy"],
  ["sendgrid", sendgrid("bounce", { type: "blocked" }), "bounced soft"],
  ["sendgrid", sendgrid("dropped", { reason: "Bounced Address" }), "suppressed"],
  ["sendgrid", sendgrid("dropped", { reason: "Spam Content" }), "failed"],
  ["mailgun", mailgun("accepted"), "sent"],
  ["mailgun", mailgun("rejected"), "failed"],
  ["mailgun", mailgun("failed", { severity: "temporary" }), "delayed"],
  ["mailgun", mailgun("failed", { severity: "permanent", reason: "bounce" }), "bounced address"],
  ["mailgun", mailgun("failed", { severity: "permanent", reason: "old" }), "bounced soft"],
  ["mailgun", mailgun("failed", { severity: "permanent", reason: "generic" }), "bounced undetermined"],
  [
    "mailgun",
    mailgun("failed", { reason: "generic", "delivery-status": { "enhanced-code": "5.1.1" } }),
    "bounced address",
  ],
  ["mailgun", mailgun("failed", { severity: "permanent", reason: "suppress-bounce" }), "suppressed"],
  ["postmark", postmark("Delivery"), "delivered"],
  ["postmark", postmark("Click"), "clicked"],
  ["postmark", postmark("SpamComplaint"), "complained"],
  ["postmark", postmark("Bounce", { Type: "HardBounce" }), "bounced address"],
  ["postmark", postmark("Bounce", { Type: "HardBounce", Details: "smtp;554 5.7.1 Refused" }), "bounced policy"],
  ["postmark", postmark("Bounce", { Type: "Transient" }), "delayed"],
  ["postmark", postmark("Bounce", { Type: "AutoResponder" }), ""],
  [
    "postmark",
    postmark("SubscriptionChange", { SuppressSending: true, SuppressionReason: "HardBounce" }),
    "suppressed",
  ],
  [
    "postmark",
    postmark("SubscriptionChange", {
      SuppressSending: true,
      SuppressionReason: "ManualSuppression",
      Origin: "Recipient",
    }),
    "unsubscribed",
  ],
  ["postmark", postmark("SubscriptionChange", { SuppressSending: false }), ""],
  ["moosewave", moosewave("email.delivered"), "delivered"],
  ["moosewave", moosewave("email.bounced"), "bounced undetermined"],
  ["moosewave", moosewave("email.bounced", { reason: "550 5.1.1 unknown" }), "bounced address"],
  ["ses", ses("Send"), "sent"],
  ["ses", ses("Rendering Failure"), "failed"],
  ["ses", ses("Open", { open: {} }), "opened"],
  ["ses", ses("Delivery", { delivery: { recipients: [ADA] } }, [ADA, "b@example.com"]), "delivered"],
  ["ses", ses("DeliveryDelay", { deliveryDelay: { delayedRecipients: [{ emailAddress: ADA }] } }), "delayed"],
  ["ses", ses("Complaint", { complaint: { complainedRecipients: [{ emailAddress: ADA }] } }), "complained"],
  ["ses", ses("Complaint", { complaint: { complaintFeedbackType: "not-spam", complainedRecipients: [{}] } }), ""],
  ["ses", ses("Subscription", { subscription: { newTopicPreferences: { unsubscribeAll: true } } }), "unsubscribed"],
  ["ses", ses("Subscription", { subscription: { newTopicPreferences: { unsubscribeAll: false } } }), ""],
  ["ses", sesBounce("Permanent", "General"), "bounced address"],
  ["ses", sesBounce("Permanent", "General", { status: "5.7.26" }), "bounced policy"],
  ["ses", sesBounce("Permanent", "OnAccountSuppressionList"), "suppressed"],
  ["ses", sesBounce("Transient", "ContentRejected"), "bounced policy"],
];

test.each(CASES.map(([name, body, words]) => ({ name, body, words })))(
  "$name: '$words' ($#)",
  ({ name, body, words }) => {
    const [kind, bounce = null] = words.split(" ");
    const messageId = name === "mailgun" ? "<m@shop.example>" : "m";
    const expected = { kind, bounce, time: TIME, messageId, operationId: OP, recipient: ADA, category: null };
    expect(eventIn((sources[name] as typeof sources.stripe)(), body).feedback).toEqual(kind ? [expected] : []);
  },
);

test("none of several recipients is blamed when the provider does not say which", () => {
  const to = [ADA, "b@example.com"];
  const feedback = (body: unknown) => eventIn(sources.resend(), body).feedback;
  expect(feedback(resend("email.complained", { to }))).toMatchObject([{ kind: "complained", recipient: null }]);
  expect(feedback(resend("email.bounced", { to, ...permanent("") }))).toMatchObject(
    to.map((recipient) => ({ recipient, bounce: "undetermined" })),
  );
});

test("a Resend contact's update is feedback only when it unsubscribes", () => {
  const feedback = (unsubscribed: boolean) =>
    eventIn(sources.resend(), { type: "contact.updated", data: { id: "c", email: ADA, unsubscribed } }).feedback;
  expect(feedback(true)).toMatchObject([{ kind: "unsubscribed", recipient: ADA, messageId: null }]);
  expect(feedback(false)).toBeUndefined();
});

test.each([
  ["550-5.1.1 The email account that you tried to reach does not exist.", "address"],
  ["550 5.1.10 RESOLVER.ADR.RecipientNotFound", "address"],
  ["550 <spam-policy@example.com> user unknown, see https://example.com/blocked", "address"],
  ["554 delivery error: dd This user doesn't have a yahoo.com account", "address"],
  ["550 no, says 10.5.7.1", "address"],
  ["550 5.1.8 Bad outbound sender", "policy"],
  ["550 5.1.0 Sender address rejected: domain does not exist", "policy"],
  ["550 5.4.1 Recipient address rejected: Access denied", "policy"],
  ["554 Your IP is blocked, listed at Spamhaus", "policy"],
  ["550 5.7.1 No such user", "policy"],
  ["552 5.2.2 The recipient is over quota", "soft"],
  ["550 5.2.1 The user is receiving mail at a rate that prevents delivery", "soft"],
  ["554 4.4.7 Message expired", "soft"],
])("a hard bounce that says %j is %s", (words, bounce) => {
  expect(classifyBounce("address", words)).toBe(bounce);
});

test("a server's words never make a soft bounce hard", () => {
  expect(classifyBounce("soft", "550 5.1.1 user unknown")).toBe("soft");
});
