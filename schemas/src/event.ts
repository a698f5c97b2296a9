import { codec } from "./codec.js";

export type Origin = "webhook" | "backfill" | "reconciliation" | "unsubscribe";

/** An event on its way from the ingress to the processor. The schema documents each field. */
export interface Envelope {
  tenant: string;
  source: string;
  id: string;
  providerId: string;
  fingerprint: string | null;
  type: string;
  resource: string;
  version: string | null;
  occurredAt: number;
  receivedAt: number;
  deliveryId: string;
  secret: string | null;
  origin: Origin;
  payload: Buffer;
  original: Buffer | null;
  unreadable: string | null;
  trace: string | null;
  feedback: EnvelopeFeedback[] | null;
}

export interface EnvelopeFeedback {
  kind: string;
  time: number;
  messageId: string | null;
  operationId: string | null;
  recipient: string | null;
  bounce: string | null;
  category: string | null;
}

export const envelopes = codec<Envelope>("event");
