// Every source, with secrets and tenants in files that the tests change while it runs.
import { readFileSync } from "node:fs";
import { defineConfig, file, http, rule, sources, type TenantOptions } from "oncepost";
import { PROVIDERS } from "../support/providers.js";

const { SOURCES_DIR, STAND_IN_URL } = process.env as Record<string, string>;
const names = Object.keys(PROVIDERS);
const amazon = (url: string, init: RequestInit) => fetch(`${STAND_IN_URL}/${encodeURIComponent(url)}`, init);

const all = {
  // Each tenant brings its own secrets.
  ...Object.fromEntries(names.map((name) => [name, { ...PROVIDERS[name]!.source([], amazon), secret: undefined }])),
  connect: sources.stripe({ secret: "connect", shared: true }),
  app: sources.shopify({ secret: "app", shared: true }),
  "trusting-app": sources.shopify({ secret: "app", shared: true, trustShopHeader: true }),
  mail: sources.resend({ secret: "whsec_bWFpbA==", shared: true }),
  private: sources.stripe(),
  hanging: sources.custom({ verify: () => new Promise(() => {}) }),
};

const secretsIn = (suffix: string) =>
  Object.fromEntries(names.map((name) => [name, file(`${SOURCES_DIR}/${name}${suffix}`)]));
const shop: TenantOptions = { secrets: { ...secretsIn(""), hanging: "any" } };
const rotating: TenantOptions = { secrets: secretsIn(".rotating") };

export default defineConfig({
  sources: all,
  maxBodyBytes: 1024 * 1024,
  async tenants({ name }) {
    if (name === "unreachable") throw new Error("the directory is down");
    return { shop, rotating, ...JSON.parse(readFileSync(`${SOURCES_DIR}/tenants.json`, "utf8")) };
  },
  rules: [
    // The weakest key there is, so that only the events' own identity stands against a second effect.
    rule({
      name: "each",
      on: Object.fromEntries(Object.keys(all).map((name) => [name, ["*"]])),
      key: (_, event) => [event.source, event.id],
      send: http({ url: STAND_IN_URL }),
    }),
  ],
});
