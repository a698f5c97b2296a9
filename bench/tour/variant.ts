/** How a leg of the tour changes the shop's config. */
export interface Variant {
  /** Tenants `t0`, `t1` and so on, each with a secret of its own. */
  tenants?: number;
  /** Each of those has its own account at the provider. */
  ownAccounts?: boolean;
  /** The tenant `club`, whose events each go to many recipients. */
  club?: boolean;
  /** Rules that all listen to the same event. Each order suits exactly one. */
  rules?: number;
  /** The secret of each further source. */
  secrets?: Record<string, string>;
  /** What stands in for the certificate that Amazon signs with. */
  amazonKey?: string;
  /** A tenant for each of these mailers, by the URL of its fake. */
  mailers?: Record<string, string>;
  retention?: "1s";
}

export function tenantSecret(tenant: number | string): string {
  return `whsec_tenant_${tenant}`;
}
