import { ConfigError } from "@oncepost/core/config/error";
import { requiredSetting } from "./settings.js";

export interface Registry {
  /** Without the login, and with no slash at its end. */
  host: string;
  auth: { username: string; password: string } | undefined;
}

/** The schema registry that SCHEMA_REGISTRY_URL names. */
export function registrySetting(): Registry {
  const text = requiredSetting("SCHEMA_REGISTRY_URL", "https://registry.example.com");
  if (!/^https?:\/\//.test(text) || !URL.canParse(text))
    throw new ConfigError("SCHEMA_REGISTRY_URL must be an http or https URL.");
  const { origin, pathname, username, password } = new URL(text);
  return {
    host: origin + pathname.replace(/\/+$/, ""),
    auth: username ? { username: decodeURIComponent(username), password: decodeURIComponent(password) } : undefined,
  };
}
