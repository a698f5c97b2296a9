import { hash } from "node:crypto";
import { queryOf } from "../body.js";
import { header } from "../fields.js";
import type { Delivery, Refusal, Scheme } from "../source.js";
import { missing, same } from "./checks.js";

const WRONG: Refusal = { cause: "mismatch", detail: "the credentials do not match the secret" };

/** For providers that sign nothing: the secret itself, as a bearer token or as Basic `user:password`. */
export function credentialScheme(send: "Basic" | "Bearer", ownHeader?: string): Scheme {
  const name = ownHeader?.toLowerCase();
  return {
    verify(delivery, secret) {
      const given = name ? header(delivery, name) : authorization(delivery);
      if (!given) return missing(`${name ?? "authorization"} header`);
      // Digests are of one length, so the secret's own stays hidden.
      return same(hash("sha256", secret), hash("sha256", given)) ? undefined : WRONG;
    },
    sign(draft, secret) {
      const token = send === "Basic" ? Buffer.from(secret).toString("base64") : secret;
      const proof = name ? { [name]: secret } : { authorization: `${send} ${token}` };
      return { ...draft, headers: { ...draft.headers, ...proof } };
    },
  };
}

function authorization(delivery: Delivery): string | undefined {
  const [, kind, token] = /^(basic|bearer) +(.+)$/i.exec(header(delivery, "authorization") ?? "") ?? [];
  if (!token) return new URLSearchParams(queryOf(delivery.url)).get("access_token") ?? undefined;
  return kind?.toLowerCase() === "basic" ? Buffer.from(token, "base64").toString() : token;
}
