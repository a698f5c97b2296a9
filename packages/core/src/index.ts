export { defineConfig, type ConfigOptions } from "./config/config.js";
export * from "./config/secrets.js";
export type { Duration } from "./duration.js";
export type { Tenant, TenantOptions } from "./tenant.js";

export { BadRecord, type Loader } from "./rules/records.js";
export { rule, rulesFor, skip, wait, type Event, type Rule } from "./rules/rule.js";
