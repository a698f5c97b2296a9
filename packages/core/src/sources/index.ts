export { custom, hmac } from "./providers/custom.js";
export { mailblastr, resend } from "./providers/resend.js";
export { standardWebhooks, svix } from "./providers/standard-webhooks.js";
export { stripe } from "./providers/stripe.js";
