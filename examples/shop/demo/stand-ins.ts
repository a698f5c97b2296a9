import { startResend } from "@oncepost/infra/fakes/resend";
import { startShop } from "@oncepost/infra/fakes/shop";
import { setting } from "@oncepost/runtime/service/settings";

/** Known to everyone, which is safe only because the demo listens on loopback. */
const DEMO_SECRETS = {
  STRIPE_WEBHOOK_SECRET: "whsec_demo",
  RESEND_WEBHOOK_SECRET: `whsec_${btoa("the demo's Resend secret")}`,
};
const VARIABLES = [...Object.keys(DEMO_SECRETS), "RESEND_BASE_URL", "RESEND_API_KEY", "SHOP_API_URL"];

export interface Stage {
  shop: Awaited<ReturnType<typeof startShop>>;
  mailbox: Awaited<ReturnType<typeof startResend>>;
  stripeSecret: string;
}

export function hasRealMailer(): boolean {
  return ["RESEND_BASE_URL", "RESEND_API_KEY"].some(setting);
}

/** Fills in for what the environment does not name. There is a story only when it names nothing. */
export async function startStandIns(): Promise<{ env: Record<string, string>; story: Stage | undefined }> {
  const alone = !VARIABLES.some(setting);
  const env: Record<string, string> = {};
  for (const [name, secret] of Object.entries(DEMO_SECRETS)) {
    // Beside a real shop or mailer, a secret that everyone knows would let anyone send mail.
    env[name] = setting(name) ?? (alone ? secret : `whsec_${btoa(crypto.randomUUID())}`);
  }
  const shop = setting("SHOP_API_URL") ? undefined : await startShop();
  const mailbox = hasRealMailer() ? undefined : await startResend();
  if (shop) env.SHOP_API_URL = shop.url;
  if (mailbox) Object.assign(env, { RESEND_BASE_URL: mailbox.url, RESEND_API_KEY: "re_demo" });
  return {
    env,
    story: alone ? { shop: shop!, mailbox: mailbox!, stripeSecret: env.STRIPE_WEBHOOK_SECRET! } : undefined,
  };
}
