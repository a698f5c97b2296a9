import { describeError } from "@oncepost/core/config/error";
import { parseAddress } from "@oncepost/core/effects/address";
import type { Service } from "@oncepost/runtime/service/service";
import type { AuditNote } from "@oncepost/runtime/store/audit";
import type { Queryable } from "@oncepost/runtime/store/database";
import type { z } from "zod";
import type { Caller } from "./api/access.js";
import type { Route } from "./api/route.js";

/** What a handler works with. */
export interface Call {
  service: Service;
  installation: string;
  /** A transaction. A POST's audit entry commits with it. It must not wait for anything but Postgres. */
  db: Queryable;
  caller: Caller;
  /** The only tenant that this call may reach, or null for all. Every query must be bound by it. */
  tenant: string | null;
  /** Says in the audit entry what was touched. */
  note(note: AuditNote): void;
}

/** An answer before it becomes JSON. */
export type Unsent<Value> = string extends Value
  ? Value | Date
  : Value extends object
    ? { readonly [Key in keyof Value]: Unsent<Value[Key]> }
    : Value;

export type Handlers<Routes extends Record<string, Route>> = {
  [Name in keyof Routes]: (
    input: z.output<Routes[Name]["input"]>,
    call: Call,
  ) => Promise<Unsent<z.output<Routes[Name]["output"]>>>;
};

/** An answer other than 200, in words for the caller. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: 400 | 401 | 403 | 404 | 409 | 410, message: string) {
    super(message);
    this.status = status;
  }
}

/** What belongs to another tenant is answered just as what does not exist. */
export function found<Item>(item: Item | undefined, what: string): Item {
  if (item === undefined) throw new Refusal(404, `There is no such ${what}.`);
  return item;
}

/** The address in what an operator typed or pasted. */
export function bareAddress(text: string): string {
  try {
    return parseAddress(text).address;
  } catch (error) {
    throw new Refusal(400, describeError(error));
  }
}

/** The permanent name of a rule in the config. */
export function ruleNamed({ service }: Call, name: string): string {
  const { rules } = service.config;
  const rule = rules.find((one) => one.name === name || one.id === name);
  if (!rule) throw new Refusal(400, `There is no rule "${name}". There are: ${rules.map(({ id }) => id).join(", ")}.`);
  return rule.id;
}

/** The tenant that the call names, or else the only one that there is. */
export function oneTenant({ service, tenant }: Call): string {
  const [only, another] = service.tenants.all();
  const name = tenant ?? (another ? undefined : only?.name);
  if (name === undefined) throw new Refusal(400, "Say which tenant.");
  if (!service.tenants.get(name)) throw new Refusal(400, `There is no tenant "${name}".`);
  return name;
}
