import { digest } from "@oncepost/core/identity";
import { rulesListeningTo } from "@oncepost/core/rules/decide";
import { insertDeadLetters } from "@oncepost/runtime/store/dead-letters";
import { openIncidents, resolveIncidents } from "@oncepost/runtime/store/incidents";
import { unpark } from "@oncepost/runtime/store/parked";
import { acceptByFeedback, doubtUnsent, parkedBefore } from "@oncepost/runtime/store/recovery";
import type { incidents } from "../api/incidents.js";
import { Refusal, type Call, type Handlers } from "../handler.js";

const OPERATIONS_PER_CALL = 20_000;
const PARKED = "it was parked when Postgres was restored, and its mail may have gone out after the backup";

export const incidentHandlers: Handlers<typeof incidents> = {
  incidents: async (_input, { db }) => ({ items: await openIncidents(db) }),

  async recover(input, call) {
    const open = await openIncidents(call.db);
    const restore = open.find(({ kind }) => kind === "restored");
    const result = { done: true, unknown: 0, accepted: 0, deadLetters: 0 };
    if (restore) {
      if (restore.unread > 0)
        throw new Refusal(409, `The processor has ${restore.unread} records to read again first.`);
      const downSince = input.downSince ? new Date(input.downSince) : restore.detectedAt;
      // Parked events go first, so that none becomes an operation after those have been looked at.
      result.deadLetters = await buryParked(call, downSince);
      const ids = await doubtUnsent(call.db, restore.id, downSince, OPERATIONS_PER_CALL);
      result.accepted = await acceptByFeedback(call.db, ids);
      result.unknown = ids.length - result.accepted;
      result.done = ids.length < OPERATIONS_PER_CALL;
    }
    if (result.done)
      await resolveIncidents(
        call.db,
        open.map(({ id }) => id),
      );
    call.note({ detail: { incidents: open.map(({ detail }) => detail), downSince: input.downSince, ...result } });
    return result;
  },
};

/** An operator can replay them, with a preview, once it is known whether their mail went out. */
async function buryParked({ db, service }: Call, downSince: Date): Promise<number> {
  const parked = await parkedBefore(db, downSince);
  const buried = parked.flatMap((event) => {
    const { id: eventId, tenant, source } = event;
    const rules = event.rules ?? rulesListeningTo(service.config, event).map(({ id }) => id);
    return rules.map((rule) => ({ event, id: digest(eventId, rule), tenant, source, eventId, rule, cause: PARKED }));
  });
  await Promise.all([
    insertDeadLetters(db, buried),
    unpark(
      db,
      buried.map(({ event }) => event),
    ),
  ]);
  return buried.length;
}
