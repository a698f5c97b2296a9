import { z } from "zod";
import { areSeveral, type Config } from "../config/config.js";
import { ConfigError } from "../config/error.js";
import { callback, checkShape, duration, name } from "../config/shape.js";
import { OWN_SOURCE } from "../projections/feedback.js";
import type { Rule, RuleOptions } from "./rule.js";

const moment = z
  .union([duration, callback], 'must be a duration such as "3d", or a function that gives a Date')
  .optional();
const step = z.looseObject(
  { name, render: callback, at: moment, expires: moment },
  "must be email({ … }) or http({ … })",
);

const OPTIONS = {
  name,
  formerly: name.optional(),
  on: z.record(
    z.string(),
    z.array(z.string().min(1), 'must be a list of event types, such as ["invoice.paid"]').min(1),
  ),
  record: z.looseObject({ loader: z.looseObject({}, "must be LOADER.by((event) => …)"), id: callback }).optional(),
  when: callback.optional(),
  key: callback,
  send: z.preprocess((send) => [send].flat(), z.array(step).min(1)),
  grace: duration.optional(),
  category: name.optional(),
  feedback: z.boolean().optional(),
  shadow: z.boolean().optional(),
  start: z.date().optional(),
} satisfies Record<keyof RuleOptions<unknown>, z.ZodType>;

export function checkRules(config: Config): void {
  const taken = new Set<string>();
  for (const rule of config.rules) {
    const { id, steps, ...options } = rule;
    checkShape(`The rule "${rule.name}"`, OPTIONS, options);
    for (const one of new Set([id, rule.name])) {
      if (taken.has(one)) throw new ConfigError(`Two rules have the name "${one}".`);
      taken.add(one);
    }
    const mistake = triggerMistake(config, rule) ?? stepMistake(rule) ?? tenantMistake(config, rule);
    if (mistake) throw new ConfigError(`The rule "${rule.name}" ${mistake}.`);
    for (const one of steps) one.check(config, rule);
  }
}

function triggerMistake({ sources }: Config, rule: Rule): string | undefined {
  const triggers = Object.entries(rule.on);
  if (triggers.length === 0) return "listens to no source";
  for (const [source, types] of triggers) {
    const own = source === OWN_SOURCE;
    if (!own && !Object.hasOwn(sources, source)) {
      return `listens to "${source}", which is not a source. The sources are: ${Object.keys(sources).join(", ")}`;
    }
    const feedback = types?.find((type) => own || (!type.endsWith("*") && sources[source]!.isFeedback(type)));
    if (feedback && !rule.feedback) return `listens to ${feedback}, which is feedback. To mean it, add feedback: true`;
  }
  return undefined;
}

function stepMistake({ steps }: Rule): string | undefined {
  const earlier = new Set<string>();
  for (const { name, after } of steps) {
    if (earlier.has(name)) return `has two steps named "${name}". Give each its own name`;
    if (after !== undefined && !earlier.has(after)) return `has a step after "${after}", which is not an earlier step`;
    earlier.add(name);
  }
  return undefined;
}

function tenantMistake({ tenants }: Config, { record }: Rule): string | undefined {
  if (!areSeveral(tenants) || !record || record.loader.perTenant) return undefined;
  return (
    "loads the same records for every tenant, so one tenant's event could reach another's customer. Make the " +
    "loader's url, headers or db a function of the tenant, or use $2 (the tenant's name) in its query"
  );
}
