import { hash } from "node:crypto";

/** 128 bits of SHA-256, spelled as a UUID. JSON keeps the parts apart, and keeps lone surrogates distinct. */
export function digest(...parts: readonly (string | number)[]): string {
  const hex = hash("sha256", JSON.stringify(parts));
  return [hex.slice(0, 8), hex.slice(8, 12), hex.slice(12, 16), hex.slice(16, 20), hex.slice(20, 32)].join("-");
}

export function eventId(tenant: string, source: string, providerId: string): string {
  return digest("event", tenant, source, providerId);
}

export interface OperationIdentity {
  tenant: string;
  rule: string;
  key: string;
  step: string;
  recipient: string;
  copy: number;
}

/** The installation is part of the id, because providers echo it and staging may share their account. */
export function operationId(installation: string, of: OperationIdentity): string {
  return digest(installation, of.tenant, of.rule, of.key, of.step, of.recipient, of.copy);
}

/** The id of the one operation that stands for every step and recipient of a fact that another system has sent. */
export function importedId(installation: string, tenant: string, rule: string, key: string): string {
  return operationId(installation, { tenant, rule, key, step: "", recipient: "", copy: 0 });
}

/** Differs for each rendering of each set of operations, since other bytes under one key are refused or dropped. */
export function idempotencyKey(operations: readonly { id: string; renders: number }[]): string {
  return digest("request", ...operations.flatMap(({ id, renders }) => [id, renders]));
}

export type KeyPart = string | number | bigint;

/** Joins a business key's parts with "/", escaped so that different parts never give the same text. */
export function spellKey(parts: readonly KeyPart[]): string {
  const escape = (found: string): string =>
    found < "\x80" ? encodeURIComponent(found) : `%u${found.charCodeAt(0).toString(16)}`;
  return parts.map((part) => String(part).replace(/[%/\0\p{Surrogate}]/gu, escape)).join("/");
}
