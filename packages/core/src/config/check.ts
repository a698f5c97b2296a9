import { resolve } from "node:path";
import { z } from "zod";
import { milliseconds, type Duration } from "../duration.js";
import { checkRules } from "../rules/check.js";
import { openTemplates } from "../templates/templates.js";
import type { Config, ConfigOptions } from "./config.js";
import { ConfigError } from "./error.js";
import { checkFeedbackOptions } from "./feedback-check.js";
import { checkSecretsApart } from "./secrets-check.js";
import { checkShape, duration, name } from "./shape.js";

const MIB = 1024 * 1024;

const made = (method: string, by: string): z.ZodType =>
  z.custom((value) => typeof Object(value)[method] === "function", `must be made with ${by}`);

// Every option is listed, so that a misspelt one is refused and not ignored.
const OPTIONS = {
  sources: z.record(name, made("check", "sources.NAME({ … })")),

  tenants: z.custom((value) => Object(value) === value, "must be an object of tenants, or a function that gives one"),

  refreshTenants: duration.optional(),

  rules: z.array(z.looseObject({ steps: z.array(z.unknown(), "must be made with rule({ … })") })),
  retired: z.array(z.string()).optional(),

  from: z.union([z.string(), z.object({ address: z.string() })]).optional(),
  mailers: z.record(name, made("send", "mailers.NAME({ … })")).optional(),
  locale: z.string().optional(),
  timeZone: z.string().optional(),
  templates: z.string().optional(),
  allowRecipients: z.array(z.string()).optional(),

  maxBodyBytes: z
    .int()
    .min(1024)
    .max(25 * MIB)
    .optional(),

  retry: z
    .strictObject({ attempts: z.int().min(1), first: duration, most: duration })
    .partial()
    .optional(),

  retention: z.union([duration, z.literal("forever")], 'must be a duration such as "30d", or "forever"').optional(),

  unsubscribe: z
    .strictObject({
      url: z.url({ protocol: /^https?$/ }).regex(/^[^?#]*$/, "must have no query"),
      secret: z.union([z.string(), z.array(z.unknown()).min(1), made("value", 'env("NAME")')]),
      categories: z.array(name),
    })
    .optional(),

  reconcile: z.union([z.literal(false), z.strictObject({ after: duration, until: duration }).partial()]).optional(),
  analysts: z.union([z.literal(false), z.strictObject({ format: z.enum(["avro", "json"]) })]).optional(),
  backfill: z.record(name, made("list", "archives.NAME({ … })")).optional(),
} satisfies Record<keyof ConfigOptions, z.ZodType>;

/** Checks what a config file exported, since nothing has checked its types, and applies the defaults. */
export function checkConfig(exported: unknown, root: string): Config {
  if (Object(exported) !== exported)
    throw new ConfigError("The config file must have `export default defineConfig({ … })`.");
  checkShape("The config", OPTIONS, exported);
  const options = exported as ConfigOptions;
  const pause = (given: Duration | undefined, otherwise: Duration): number => milliseconds(given ?? otherwise);
  const config: Config = {
    ...options,
    root,
    templates: openTemplates(resolve(root, options.templates ?? "templates")),
    maxBodyBytes: options.maxBodyBytes ?? 5 * MIB,
    retry: {
      attempts: options.retry?.attempts ?? 20,
      firstMs: pause(options.retry?.first, "1s"),
      mostMs: pause(options.retry?.most, "1h"),
    },
  };
  checkRules(config);
  checkFeedbackOptions(config);
  checkSecretsApart(config);
  return config;
}
