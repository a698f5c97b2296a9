// What the drill and the services that it starts have agreed on.

/** Each tenant is named for its mail provider: one takes idempotency keys and batches, the other neither. */
export const TENANTS = ["keyed", "keyless"] as const;
export type TenantName = (typeof TENANTS)[number];

export const SERVICES = ["ingress", "processor", "dispatcher", "console"] as const;
export type ServiceName = (typeof SERVICES)[number];

export const PARTITIONS = 6;
export const SECRETS: Record<TenantName, string> = {
  keyed: `whsec_${btoa("the keyed drill")}`,
  keyless: `whsec_${btoa("the keyless drill")}`,
};

/** Far below a mailer's default, so that leases run out within a drill. A lease is 5 s longer. */
export const MAILER_TIMEOUT_MS = 3000;
