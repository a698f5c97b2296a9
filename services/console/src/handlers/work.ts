import { endPause, insertPause, listPauses } from "@oncepost/runtime/store/pauses";
import { dismissDeadLetter, listWork } from "@oncepost/runtime/store/work";
import type { Output } from "../api/routes.js";
import type { work } from "../api/work.js";
import { found, oneTenant, Refusal, ruleNamed, type Call, type Handlers, type Unsent } from "../handler.js";
import { mailersOf } from "./access.js";

export const workHandlers: Handlers<typeof work> = {
  work: (input, { db, tenant }) => listWork(db, input.list, { ...input, tenant }, input),

  async dismissDeadLetter({ id }, { db, tenant, note }) {
    const letter = found(await dismissDeadLetter(db, tenant, id), "dead letter");
    note({ tenant: letter.tenant, subjects: letter.eventId ? [letter.eventId] : [], detail: { id } });
    return { id };
  },

  pauses: (_input, call) => pausesFor(call),

  async pause({ kind, name, reason }, call) {
    const tenant = call.tenant === null ? "" : oneTenant(call);
    const pause = { kind, tenant, name: kind === "rule" ? ruleNamed(call, name) : mailerNamed(call, name) };
    await insertPause(call.db, pause, reason);
    call.note({ detail: { kind, name: pause.name } });
    return pausesFor(call);
  },

  async resume({ kind, name }, call) {
    const { db, service, tenant, note } = call;
    // A rule that has left the config can still be resumed.
    const id = (kind === "rule" && service.config.rules.find((rule) => rule.name === name)?.id) || name;
    if (!(await endPause(db, { kind, tenant: tenant ?? "", name: id })))
      throw new Refusal(
        404,
        `That ${kind} is not paused for ${tenant === null ? "every tenant" : "this tenant alone"}.`,
      );
    note({ detail: { kind, name: id } });
    return pausesFor(call);
  },
};

/** The reason of a pause for every tenant may speak of other tenants. */
async function pausesFor({ db, tenant, caller }: Call): Promise<Unsent<Output<"pauses">>> {
  const pauses = await listPauses(db, tenant);
  return { items: pauses.map((one) => (caller.tenant !== null && !one.tenant ? { ...one, reason: null } : one)) };
}

function mailerNamed(call: Call, name: string): string {
  const mailers = mailersOf(call);
  if (!mailers.includes(name))
    throw new Refusal(400, `There is no mailer "${name}". There are: ${mailers.join(", ")}.`);
  return name;
}
