import { listAudit } from "@oncepost/runtime/store/audit";
import { insertToken, listTokens, revokeToken } from "@oncepost/runtime/store/tokens";
import type { access } from "../api/access.js";
import { found, oneTenant, Refusal, type Call, type Handlers } from "../handler.js";
import { hashOf, newSecret, ROOT } from "../tokens.js";

/** All that can be paused as a mailer for the call's tenants. */
export function mailersOf({ service, tenant }: Call): string[] {
  const tenants = [...service.tenants.all()].filter(({ name }) => tenant === null || name === tenant);
  const calls = service.config.rules.flatMap(({ id, steps }) =>
    steps.filter(({ kind }) => kind === "http").map(({ name }) => `${id}/${name}`),
  );
  return [...new Set(tenants.flatMap(({ mailers }) => Object.keys(mailers))), ...calls];
}

export const accessHandlers: Handlers<typeof access> = {
  async session(_input, call) {
    const { service, caller } = call;
    return {
      caller,
      tenants: caller.tenant === null ? [...service.tenants.all()].map(({ name }) => name).sort() : [caller.tenant],
      sources: Object.keys(service.config.sources),
      mailers: mailersOf(call),
      rules: service.config.rules.map(({ id, shadow = false, start = null }) => ({ name: id, shadow, start })),
    };
  },

  tokens: async (_input, { db, tenant }) => ({ items: await listTokens(db, tenant) }),

  async createToken({ name, role }, call) {
    const secret = newSecret();
    const wanted = { name, role, tenant: call.tenant && oneTenant(call), createdBy: call.caller.name };
    const token = name === ROOT.name ? undefined : await insertToken(call.db, wanted, hashOf(secret));
    if (!token)
      throw new Refusal(409, `The name "${name}" is taken. Names are never reused, as the audit trail cites them.`);
    call.note({ tenant: null, detail: { name, role, tenant: token.tenant } });
    return { ...token, secret };
  },

  async revokeToken({ name }, { db, note }) {
    if (name === ROOT.name) throw new Refusal(409, "To revoke the root token, change or unset ONCEPOST_ROOT_TOKEN.");
    note({ tenant: null, detail: { name } });
    return found(await revokeToken(db, name), "token");
  },

  audit: (input, { db, tenant }) => listAudit(db, { ...input, tenant }, input),
};
