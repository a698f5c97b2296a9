import { randomUUID } from "node:crypto";
import type { Effect } from "@oncepost/core/effects/effect";
import type { Mail } from "@oncepost/core/effects/mail";

export function sampleMail(changes: Partial<Mail> = {}): Mail {
  const operationId = randomUUID();
  return {
    operationId,
    from: { address: "orders@shop.example", name: "Shop" },
    to: { address: `${operationId}@example.com` },
    subject: "Your receipt",
    text: "Thank you.",
    html: "<p>Thank you.</p>",
    headers: { "Auto-Submitted": "auto-generated" },
    attachments: [],
    ...changes,
  };
}

/** Freezes messages once, as the dispatcher does, to be sent or looked up any number of times. */
export function prepare<Message extends { operationId: string }>(effect: Effect<Message>, ...messages: Message[]) {
  const frozen = { ...effect.freeze(messages), operationIds: messages.map((message) => message.operationId) };
  const idempotencyKey = randomUUID();
  const since = new Date();
  return {
    frozen,
    send: (signal = soon()) => effect.send({ ...frozen, idempotencyKey, signal }),
    lookUp: (pace = async () => {}) => effect.lookUp!({ ...frozen, since, signal: soon(), pace }),
  };
}

export function soon() {
  return AbortSignal.timeout(30_000);
}
