export { defineConfig, type ConfigOptions } from "./config/config.js";
export { env, file, secret, type Secret, type Secrets } from "./config/secrets.js";
export type { Duration } from "./duration.js";
export type { Tenant, TenantOptions } from "./tenant.js";

export * as records from "./rules/loaders.js";
export { BadRecord, type Loader } from "./rules/records.js";
export { rule, rulesFor, skip, wait, type Event, type Rule } from "./rules/rule.js";

export { email, type EmailOptions } from "./effects/email.js";
export { http, type HttpOptions } from "./effects/http.js";
export type { InboundMail } from "./effects/inbound.js";
export type { Address, Mail } from "./effects/mail.js";
export type { Mailer } from "./effects/mailer.js";
export * as mailers from "./effects/mailers/index.js";
export { receivedByResend } from "./effects/mailers/resend-inbound.js";
export { addressFromEvent, replyToSender } from "./effects/recipients.js";
export * as archives from "./backfill/archives.js";
export * as sources from "./sources/index.js";
export { signDelivery, type Signed, type SignOptions } from "./sources/sign.js";
export type { Delivery, Source } from "./sources/source.js";
