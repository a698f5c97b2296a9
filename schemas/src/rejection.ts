import { codec } from "./codec.js";

/** Deliveries that the ingress refused, counted by endpoint and cause. The schema documents each field. */
export interface Rejection {
  id: string;
  tenant: string;
  source: string;
  cause: string;
  at: number;
  count: number;
  samples: RejectionSample[];
}

/** Strangers chose most of this text. */
export interface RejectionSample {
  at: number;
  deliveryId: string;
  detail: string;
  request: string;
  bytes: number;
  bodySha256: string | null;
  contentType: string | null;
  contentEncoding: string | null;
  userAgent: string | null;
  headerNames: string[];
  secretsTried: string[];
}

export const rejections = codec<Rejection>("rejection");
