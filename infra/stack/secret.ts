import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";

/** Sixteen random bytes, made once and kept in a file that only we can read. */
export function keptSecret(file: string): string {
  const kept = existsSync(file) && readFileSync(file, "utf8");
  if (kept) return kept;
  const secret = randomBytes(16).toString("base64url");
  writeFileSync(file, secret, { mode: 0o600, flush: true });
  return secret;
}
