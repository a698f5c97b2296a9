import { z } from "zod";
import { id, maybeText, pageOf, paging, reason, role, route, term, time } from "./route.js";

export const caller = z.object({ name: z.string(), role, tenant: maybeText });
export type Caller = z.infer<typeof caller>;

const token = caller.extend({ createdAt: time, createdBy: z.string(), revokedAt: time.nullable() });
const tokenName = z.string().regex(/^[\w.-]{1,64}$/, "must be up to 64 letters, digits, dots, dashes or underscores");

export const auditEntry = z.object({
  id,
  at: time,
  actor: z.string().describe("The token's name."),
  tenant: maybeText.describe("Null when it concerned every tenant."),
  action: z.string().describe("The route's name, such as `retry`."),
  reason: maybeText,
  detail: z.record(z.string(), z.unknown()),
});
export type AuditEntry = z.infer<typeof auditEntry>;

export const access = {
  session: route({
    method: "GET",
    path: "/api/session",
    summary: "Who the token is, and the names that filters and actions can use",
    input: {},
    output: z.object({
      caller,
      tenants: z.array(z.string()),
      sources: z.array(z.string()),
      mailers: z.array(z.string()).describe("Mailers, and HTTP steps as `rule/step`."),
      rules: z.array(z.object({ name: z.string(), shadow: z.boolean(), start: time.nullable() })),
    }),
  }),
  tokens: route({
    method: "GET",
    path: "/api/tokens",
    summary: "List tokens",
    role: "operator",
    everyTenant: true,
    input: {},
    output: z.object({ items: z.array(token) }),
  }),
  createToken: route({
    method: "POST",
    path: "/api/tokens",
    summary: "Make a token, bound to `tenant` if given. Its secret is shown only this once",
    everyTenant: true,
    input: { name: tokenName, role, reason: reason.optional() },
    output: token.extend({ secret: z.string() }),
  }),
  revokeToken: route({
    method: "POST",
    path: "/api/tokens/:name/revoke",
    summary: "Revoke a token at once",
    everyTenant: true,
    input: { name: tokenName, reason: reason.optional() },
    output: token,
  }),
  audit: route({
    method: "GET",
    path: "/api/audit",
    summary: "Every change and every look at content, newest first",
    input: {
      actor: term.optional(),
      action: term.optional(),
      since: time.optional(),
      until: time.optional(),
      ...paging,
    },
    output: pageOf(auditEntry),
  }),
};
