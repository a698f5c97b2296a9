import { signDelivery, sources } from "@oncepost/core/index";
import { requestBytes } from "./load.ts";
import type { Trial } from "./trial.ts";
import { SECRETS } from "./webhooks.ts";

const resend = sources.resend({ secret: SECRETS.RESEND_WEBHOOK_SECRET });

export interface Sent {
  id: string;
  provider_id: string;
  address: string;
  record_id: string;
}

export function sentMail(trial: Trial): Promise<Sent[]> {
  return trial.storage.query("select id, provider_id, address, record_id from oncepost.operations order by created_at");
}

/** What Resend says about a mail that it was given. Each call makes a new event. */
export function feedbackRequest(mail: Sent, type: "email.delivered" | "email.opened"): Buffer {
  const created_at = new Date().toISOString();
  const data = {
    created_at,
    email_id: mail.provider_id,
    from: "Example Shop <orders@shop.example>",
    to: [mail.address],
    subject: `Your receipt for order ${mail.record_id}, Ada Example`,
    tags: { op_id: mail.id },
  };
  const body = JSON.stringify({ type, created_at, data });
  return requestBytes(signDelivery(resend, { body, url: "/hooks/shop/resend" }));
}
