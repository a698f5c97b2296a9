import { createHmac, timingSafeEqual } from "node:crypto";

export interface StripeEvent {
  id: string;
  type: string;
  data: { object: { metadata: { order_id: string } } };
}

const SECRET = process.env.STRIPE_WEBHOOK_SECRET!;
const TOLERANCE_SECONDS = 300;

/** Verifies and parses. */
export function readEvent(body: Buffer, signature: string): StripeEvent | undefined {
  const [, time, given] = /t=(\d+),v1=([0-9a-f]{64})/.exec(signature) ?? [];
  if (!given || Math.abs(Date.now() / 1000 - Number(time)) > TOLERANCE_SECONDS) return undefined;
  const expected = createHmac("sha256", SECRET).update(`${time}.`).update(body).digest();
  return timingSafeEqual(expected, Buffer.from(given, "hex")) ? JSON.parse(body.toString()) : undefined;
}

/** Only what the job reads. */
export function slimmed({ id, type, data }: StripeEvent): StripeEvent {
  return { id, type, data: { object: { metadata: data.object.metadata } } };
}
