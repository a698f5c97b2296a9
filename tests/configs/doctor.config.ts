import { defineConfig, env, mailers, secret, sources } from "oncepost";

const resend = (apiKey) => mailers.resend({ apiKey, baseUrl: env("RESEND_BASE_URL").value() });
const soon = new Date(Date.now() + 2.5 * 86_400_000);

/** Each with a mail account of its own. Every other one's secret ends soon, and one has lost its secret. */
const crowd = async () =>
  Object.fromEntries(
    Array.from({ length: 10_000 }, (_, nth) => [
      `t${nth}`,
      {
        secrets: { stripe: nth === 0 ? env("NOT_SET") : secret("own", `whsec_${nth}`, nth % 2 ? { until: soon } : {}) },
        mailers: { default: resend(`re_own_key_${nth}`) },
      },
    ]),
  );

if (process.env.BROKEN) throw new Error(`cannot use ${process.env.RESEND_API_KEY} at ${process.env.DATABASE_URL}`);

export default defineConfig({
  sources: { stripe: sources.stripe() },
  tenants: process.env.CROWD
    ? crowd
    : { north: { secrets: { stripe: "whsec_north" } }, south: { secrets: { stripe: "whsec_south" } } },
  mailers: { default: resend(env("RESEND_API_KEY")) },
  rules: [],
});
