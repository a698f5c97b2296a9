import { ConfigError } from "@oncepost/core/config/error";

/** An environment variable. Empty counts as unset, as deployment tools often leave them so. */
export function setting(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

export function requiredSetting(name: string, example: string): string {
  const value = setting(name);
  if (!value) throw new ConfigError(`Set ${name}, such as ${example}. For local servers, run "oncepost dev".`);
  return value;
}

export function numberSetting(name: string, least: number, most: number): number | undefined {
  const text = setting(name);
  if (text === undefined) return undefined;
  const value = Number(text);
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new ConfigError(`${name} must be a whole number from ${least} to ${most}, not "${text}".`);
}

export function choiceSetting<Choice extends string>(name: string, choices: readonly Choice[]): Choice | undefined {
  const text = setting(name);
  const choice = choices.find((one) => one === text?.toLowerCase());
  if (text === undefined || choice) return choice;
  throw new ConfigError(`${name} must be one of ${choices.join(", ")}, not "${text}".`);
}

export const DEFAULT_PORTS = { ingress: 8080, console: 8081, processor: 8082, dispatcher: 8083 };
export type ServiceName = keyof typeof DEFAULT_PORTS;

export function portVariable(service: ServiceName): string {
  return `ONCEPOST_${service.toUpperCase()}_PORT`;
}

export function portOf(service: ServiceName): number {
  return numberSetting(portVariable(service), 0, 65535) ?? DEFAULT_PORTS[service];
}
