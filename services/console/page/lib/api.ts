import { z } from "zod";
import { ApiError, createClient, type Client } from "@oncepost/console/api/client";
import { routes, type Output, type RouteName } from "@oncepost/console/api/routes";
import { Signal } from "./signal.js";

export type Session = Output<"session">;

const TOKEN = "oncepost.token";

/** Kept across tabs, so that a link from an incident's thread opens signed in. */
export const token = new Signal(localStorage.getItem(TOKEN));
export const session = new Signal<Session | null>(null);

addEventListener("storage", ({ key, newValue }) => key === TOKEN && switchTo(newValue));

function switchTo(secret: string | null): void {
  session.set(null);
  token.set(secret);
}

export function signIn(secret: string): void {
  localStorage.setItem(TOKEN, secret);
  switchTo(secret);
}

export function signOut(): void {
  localStorage.removeItem(TOKEN);
  switchTo(null);
}

export const api = (): Client => createClient({ url: ".", token: token.value ?? "" });

/** Who is signed in, and the names in the config. Only for what is drawn inside the shell. */
export function known(): Session {
  if (!session.value) throw new Error("Nobody is signed in.");
  return session.value;
}

export const manyTenants = (): boolean => known().caller.tenant === null && known().tenants.length > 1;
export const ruleNames = (): string[] => known().rules.map(({ name }) => name);

/** Why this token may not call a route, if it may not. */
export function forbidden(name: RouteName): string | false {
  const { role, tenant } = known().caller;
  if (routes[name].role === "operator" && role !== "operator")
    return "This needs an operator's token. Yours is a viewer's.";
  return Boolean(routes[name].everyTenant) && tenant !== null && "This needs a token for every tenant.";
}

export function describe(error: unknown): string {
  if (error instanceof ApiError) return error.message;
  if (error instanceof z.ZodError)
    return `The filters are not valid. ${error.issues.map(({ path, message }) => [...path, message].join(": ")).join(". ")}.`;
  if (error instanceof TypeError || error instanceof DOMException) return "The console did not answer.";
  return error instanceof Error ? error.message : String(error);
}
