import type { Config } from "@oncepost/core/config/config";
import { ConfigError } from "@oncepost/core/config/error";
import type { Queryable } from "./database.js";
import { sql } from "./sql.js";
import { text, unnest } from "./unnest.js";

interface StepName {
  rule: string;
  step: string;
}

/**
 * Names are part of an operation's identity, so a silent rename would send everything again. This refuses a config in
 * which a step with operations vanishes just as one appears that was never seen. A rollback brings nothing new.
 */
export async function checkSteps(db: Queryable, config: Config): Promise<void> {
  const stored = await db.query<StepName & { present: boolean }>(sql`select rule, step, present from oncepost.steps`);
  const wanted = stepsOf(config);
  const fresh = wanted.filter((one) => !includes(stored, one));
  const retired = new Set(config.retired);
  const newRule = fresh.find(({ rule }) => !stored.some((one) => one.rule === rule));
  for (const gone of stored) {
    if (!gone.present || includes(wanted, gone) || retired.has(gone.rule) || retired.has(`${gone.rule}/${gone.step}`))
      continue;
    const ruleRemains = wanted.some(({ rule }) => rule === gone.rule);
    const successor = ruleRemains ? fresh.find(({ rule }) => rule === gone.rule) : newRule;
    if (successor && (await hasOperations(db, gone))) throw renameError(gone, successor);
  }
}

export async function registerSteps(db: Queryable, config: Config): Promise<void> {
  await checkSteps(db, config);
  await db.query(sql`
    insert into oncepost.steps (rule, step, present)
    select rule, step, bool_or(present)
    from (
      select rule, step, true as present from ${unnest(stepsOf(config), { rule: text((s) => s.rule), step: text((s) => s.step) })}
      union all select rule, step, false from oncepost.steps
    ) as steps
    group by rule, step order by rule, step
    on conflict (rule, step) do update set present = excluded.present`);
}

function stepsOf({ rules }: Config): StepName[] {
  return rules.flatMap((rule) => rule.steps.map((step) => ({ rule: rule.id, step: step.name })));
}

function includes(names: readonly StepName[], { rule, step }: StepName): boolean {
  return names.some((one) => one.rule === rule && one.step === step);
}

async function hasOperations(db: Queryable, { rule, step }: StepName): Promise<boolean> {
  return (
    (await db.query(sql`select from oncepost.operations where rule = ${rule} and step = ${step} limit 1`)).length > 0
  );
}

function renameError(gone: StepName, fresh: StepName): ConfigError {
  const [what, old, next, renamed] =
    gone.rule === fresh.rule
      ? ["step", `${gone.rule}/${gone.step}`, `${fresh.rule}/${fresh.step}`, `give it back its name, "${gone.step}"`]
      : ["rule", gone.rule, fresh.rule, `add formerly: "${gone.rule}" to it`];
  return new ConfigError(
    `The ${what} "${old}" has operations but is gone from the config, and "${next}" is new. If that is the same ` +
      `${what} renamed, ${renamed}, or its mail could go out twice. If not, add retired: ["${old}"] to the config.`,
  );
}
