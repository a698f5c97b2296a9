export { defineConfig, type ConfigOptions } from "./config/config.js";
export * from "./config/secrets.js";
export type { Duration } from "./duration.js";
export type { Tenant, TenantOptions } from "./tenant.js";

export { BadRecord, type Loader } from "./rules/records.js";
export { rule, rulesFor, skip, wait, type Event, type Rule } from "./rules/rule.js";

export { email, type EmailOptions } from "./effects/email.js";
export type { InboundMail } from "./effects/inbound.js";
export type { Address, Mail } from "./effects/mail.js";
export type { Mailer } from "./effects/mailer.js";
export * as mailers from "./effects/mailers/index.js";
export { addressFromEvent, replyToSender } from "./effects/recipients.js";
