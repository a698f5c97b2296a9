import { own } from "../collections.js";
import type { Config } from "../config/config.js";
import { ConfigError, describeError } from "../config/error.js";
import { withDefaults } from "../config/tenant-check.js";
import type { HttpRequest } from "../effects/frozen.js";
import type { Mail } from "../effects/mail.js";
import { operationId } from "../identity.js";
import { parseJson } from "../json.js";
import { decide, fresh, type Deciding, type Ruling } from "../rules/decide.js";
import type { Admission, Planned } from "../rules/evaluate.js";
import { hindrance } from "../rules/hindrance.js";
import type { Untyped } from "../rules/rule.js";
import type { Tenant } from "../tenant.js";
import { readSample, type SampleEvent } from "./events.js";

export interface Decision {
  rule: string;
  outcome: "admitted" | "duplicate" | "skipped" | "waiting";
  reason: string;
  /** The business key, once the rule has made one. */
  key?: string;
}

interface Operation {
  rule: string;
  step: string;
  /** Undefined for at once. */
  dueAt: Date | undefined;
  expiresAt: Date | undefined;
}

export interface Rehearsed {
  decisions: Decision[];
  mail: (Operation & Mail)[];
  calls: (Operation & Pick<HttpRequest, "method" | "url"> & { body: Untyped })[];
  /** Admitted, and then skipped by a guard or by its expiry. */
  withheld: (Operation & { reason: string })[];
}

export interface Scene<SourceName extends string = string> extends SampleEvent<SourceName> {
  /** Needed when the config has more than one. */
  tenant?: string;
  /** What HTTP steps return, by step name. */
  results?: Record<string, unknown>;
}

/** Takes events through the processor's and the dispatcher's own steps, and stops short of every write and call. */
export class Rehearsal {
  readonly #config: Config;
  readonly #seen = new Set<string>();

  constructor(config: Config) {
    this.#config = config;
  }

  /** Throws when a rule or a template does. */
  async play(scene: Scene, reader: Deciding["reader"]): Promise<Rehearsed> {
    const config = this.#config;
    const source = own(config.sources, scene.source);
    if (!source) throw new ConfigError(`There is no source "${scene.source}". ${choices(config.sources)}`);
    const tenant = await this.#tenant(scene.tenant);
    const tenants = { get: () => tenant, find: async () => tenant };

    const rehearsed: Rehearsed = { decisions: [], mail: [], calls: [], withheld: [] };
    for (const event of readSample(source, tenant.name, scene)) {
      // One rule at a time, so that each one that waits gives its own reason.
      for (const rule of config.rules) {
        const { rulings, parked } = await decide(
          { config, tenants, reader },
          [fresh(event, "live", [rule.id])],
          "patient",
        );
        for (const { failures, reason } of parked) {
          if (failures > 0) throw new ConfigError(`The rule "${rule.name}" failed: ${reason}`);
          rehearsed.decisions.push({ rule: rule.name, outcome: "waiting", reason });
        }
        for (const ruling of rulings) {
          if (ruling.rule === null) continue;
          rehearsed.decisions.push({ rule: rule.name, ...(await this.#follow(ruling, scene, rehearsed)) });
        }
      }
    }
    return rehearsed;
  }

  async #follow({ verdict, mode }: Ruling, scene: Scene, into: Rehearsed): Promise<Omit<Decision, "rule">> {
    if (verdict.kind === "skip") return { outcome: "skipped", reason: verdict.reason };
    const { key, subject } = verdict;
    if (mode === "shadow") return { outcome: "admitted", reason: "the rule is in shadow mode, and sends nothing", key };

    const identity = { tenant: subject.tenant.name, rule: subject.rule.id, key, copy: 0 };
    let isNew = false;
    for (const planned of verdict.planned) {
      const id = operationId("rehearsal", { ...identity, step: planned.step.name, recipient: planned.target.id });
      if (this.#seen.has(id)) continue;
      isNew = true;
      try {
        if (await perform(id, verdict, planned, scene, into)) this.#seen.add(id);
      } catch (error) {
        const where = `The step "${planned.step.name}" of the rule "${subject.rule.name}"`;
        const { after } = planned.step;
        const hint =
          after && !scene.results?.[after] ? `. The results given have nothing for the step "${after}".` : "";
        throw new ConfigError(`${where} failed: ${describeError(error)}${hint}`, { cause: error });
      }
    }
    if (isNew) return { outcome: "admitted", reason: "the fact is new", key };
    return { outcome: "duplicate", reason: "the fact already has its operation", key };
  }

  async #tenant(name: string | undefined): Promise<Tenant> {
    const { tenants } = this.#config;
    const known =
      typeof tenants === "function" ? await tenants({ name, signal: AbortSignal.timeout(30_000) }) : tenants;
    const [first = "", ...others] = Object.keys(known);
    if (name === undefined && others.length > 0) throw new ConfigError(`Say which tenant. ${choices(known)}`);
    const options = own(known, name ?? first);
    if (!options) throw new ConfigError(`There is no tenant "${name ?? first}". ${choices(known)}`);
    return withDefaults(this.#config, name ?? first, options);
  }
}

/** Whether the operation would go out. */
async function perform(
  id: string,
  { subject }: Admission,
  planned: Planned,
  { results = {} }: Scene,
  into: Rehearsed,
): Promise<boolean> {
  const { step, target, dueAt, expiresAt, fault } = planned;
  if (fault !== undefined) throw new Error(fault);
  const asDate = (time: number | undefined): Date | undefined => (time === undefined ? undefined : new Date(time));
  const operation = { rule: subject.rule.name, step: step.name, dueAt: asDate(dueAt), expiresAt: asDate(expiresAt) };

  const reason = hindrance(subject, planned, [], Math.max(Date.now(), dueAt ?? 0));
  if (reason) {
    into.withheld.push({ ...operation, reason });
    return false;
  }
  const { message } = await step.render({ ...subject, operationId: id, target, steps: results });
  if (step.kind === "email") into.mail.push({ ...operation, ...(message as Mail) });
  else {
    const { method, url, body } = message as HttpRequest;
    into.calls.push({ ...operation, method, url, body: body && parseJson(body) });
  }
  return true;
}

function choices(known: object): string {
  return `The config has: ${Object.keys(known).slice(0, 20).join(", ") || "none"}.`;
}

/** Stands in for every loader. */
export function readerOf(find: (id: string) => unknown): Deciding["reader"] {
  return {
    read: async () => (id) => {
      const record = find(id);
      return record == null ? { kind: "missing" } : { kind: "found", record };
    },
  };
}
