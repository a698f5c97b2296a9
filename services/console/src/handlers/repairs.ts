import { operationId, spellKey } from "@oncepost/core/identity";
import { importKeys } from "@oncepost/runtime/store/imports";
import {
  CHANGEABLE,
  insertCopy,
  makeChange,
  providerIdIsTaken,
  weigh,
  type Change,
} from "@oncepost/runtime/store/repairs";
import { viewOperations, type OperationView } from "@oncepost/runtime/store/search-operations";
import type { repairs } from "../api/repairs.js";
import { bareAddress, found, oneTenant, Refusal, ruleNamed, type Call, type Handlers } from "../handler.js";
import { startJob } from "./jobs.js";

const MAX_KEY_BYTES = 1024;

export const repairHandlers: Handlers<typeof repairs> = {
  async replay({ reason, ...filter }, call) {
    if (filter.cause && !filter.deadLetters)
      throw new Refusal(400, "A cause picks among dead letters, so ask for those.");
    if (filter.letterIds && !filter.deadLetters)
      throw new Refusal(400, "`letterIds` picks among dead letters, so ask for those.");
    if (filter.decided && !filter.rule) throw new Refusal(400, "Say which rule has decided them.");
    // A dead letter may be of a rule that has left the config.
    const rule = filter.deadLetters ? filter.rule : filter.rule && ruleNamed(call, filter.rule);
    return startJob(call, { kind: "replay", params: { ...filter, rule }, preview: true, reason });
  },

  async changeMany({ reason, ...params }, call) {
    const states = CHANGEABLE[params.change];
    if (params.state && !states.includes(params.state))
      throw new Refusal(400, `To ${params.change} an operation, it must be ${states.join(" or ")}.`);
    return startJob(call, { kind: "change", params, preview: true, reason });
  },

  retry: ({ id }, call) => changeOne(call, "retry", id),
  cancel: ({ id }, call) => changeOne(call, "cancel", id),
  settle: ({ id, sent, providerId }, call) => changeOne(call, sent ? "settle-sent" : "settle-not-sent", id, providerId),

  async sendCopy({ id }, call) {
    const original = await operationOf(call, id);
    const copyId = operationId(call.installation, { ...original, copy: original.copy + 1 });
    const obstacle = await insertCopy(call.db, id, copyId);
    if (obstacle) throw new Refusal(409, `It cannot be sent again: ${obstacle}.`);
    call.note({ tenant: original.tenant, subjects: [id], detail: { id, copy: copyId } });
    return operationOf(call, copyId);
  },

  async importKeys({ keys: parts, preview, ...input }, call) {
    const [tenant, rule, keys] = [oneTenant(call), ruleNamed(call, input.rule), parts.map(spellKey)];
    const long = keys.findIndex((key) => Buffer.byteLength(key) > MAX_KEY_BYTES);
    if (long >= 0)
      throw new Refusal(400, `Key ${long + 1} is longer than ${MAX_KEY_BYTES} bytes, as no rule's key can be.`);
    const counts = await importKeys(call.db, { installation: call.installation, tenant, rule, keys, preview });
    call.note({ tenant, detail: { rule, preview, ...counts } });
    return counts;
  },

  async erase({ address, reason }, call) {
    return startJob(call, { kind: "erase", secret: bareAddress(address), reason });
  },
};

async function operationOf({ db, tenant }: Call, id: string): Promise<OperationView> {
  return found((await viewOperations(db, tenant, [id]))[0], "operation");
}

async function changeOne(call: Call, change: Change, id: string, providerId?: string): Promise<OperationView> {
  const { tenant } = await operationOf(call, id);
  const [candidate] = await weigh(call.db, change, [id], true);
  if (candidate!.obstacle)
    throw new Refusal(409, `Cannot ${change.split("-")[0]} this operation: ${candidate!.obstacle}.`);
  if (providerId !== undefined && (await providerIdIsTaken(call.db, providerId, id)))
    throw new Refusal(409, "Another operation has that provider's id.");
  await makeChange(call.db, change, [id], providerId);
  call.note({ tenant, subjects: [id], detail: { id, change } });
  return operationOf(call, id);
}
