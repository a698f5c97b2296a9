import { chunks, groupBy } from "@oncepost/core/collections";
import { addressHash, normalizeAddress } from "@oncepost/core/effects/address";
import {
  addSuppressions,
  allowForReading,
  exportSuppressions,
  listSuppressions,
  removeSuppression,
  type Added,
  type Addition,
  type Suppressed,
} from "@oncepost/runtime/store/suppression-list";
import type { feedback } from "../api/feedback.js";
import { bareAddress, oneTenant, Refusal, type Call, type Handlers } from "../handler.js";

const ROWS_AT_ONCE = 10_000;
const FAULTS_SHOWN = 20;

type Routes = Pick<typeof feedback, Extract<keyof typeof feedback, `${string}uppression${string}`>>;

export const suppressionHandlers: Handlers<Routes> = {
  suppressions({ address, ...paging }, { db, tenant, installation }) {
    return listSuppressions(db, { tenant, addressHash: address && addressHash(installation, address) }, paging);
  },

  async addSuppression({ address, category }, call) {
    const tenant = oneTenant(call);
    const entry = entryOf(call, bareAddress(address), checkCategory(call, category));
    const { known } = await addSuppressions(call.db, tenant, [entry], { cause: "added" });
    return standing(call, tenant, entry, known === 0);
  },

  async removeSuppression({ address, category }, call) {
    const tenant = oneTenant(call);
    // Unchecked, since a provider's word may have suppressed what we would not take for an address or a category.
    const entry = entryOf(call, address, category);
    return standing(call, tenant, entry, await removeSuppression(call.db, tenant, entry));
  },

  async importSuppressions({ csv, column, category, preview }, call) {
    const tenant = oneTenant(call);
    if (category !== undefined) checkCategory(call, category);
    await allowForReading(call.db);
    const { readSuppressions } = await import("../suppression-csv.js");
    const categories: (Added & { category: string })[] = [];
    const { rows, subscribed, faults } = readSuppressions(csv, column);
    for (const [scope, listed] of groupBy(rows, (row) => category ?? row.category)) {
      const sum = { category: scope, added: 0, known: 0, restored: 0 };
      const unique = [...new Map(listed.map(({ address }) => [normalizeAddress(address), address])).values()];
      for (const some of chunks(unique, ROWS_AT_ONCE)) {
        const entries = some.map((address) => entryOf(call, address, scope));
        const more = await addSuppressions(call.db, tenant, entries, { cause: "imported", preview });
        for (const outcome of ["added", "known", "restored"] as const) sum[outcome] += more[outcome];
      }
      categories.push(sum);
    }
    call.note({ tenant, detail: { preview, categories, unreadable: faults.length } });
    return { categories, subscribed, unreadable: faults.length, faults: faults.slice(0, FAULTS_SHOWN) };
  },

  async exportSuppressions({ after }, call) {
    const tenant = oneTenant(call);
    const { writeSuppressions } = await import("../suppression-csv.js");
    const { items, next } = await exportSuppressions(call.db, tenant, { after, limit: 5 * ROWS_AT_ONCE });
    call.note({ tenant, detail: { rows: items.length } });
    return { csv: writeSuppressions(items, after === undefined), next };
  },
};

function entryOf({ installation }: Call, address: string, category: string): Addition {
  return { address, addressHash: addressHash(installation, address), category };
}

/** A misspelt category would stop nothing. */
function checkCategory({ service }: Call, category: string): string {
  const optional = service.config.unsubscribe?.categories ?? [];
  if (["", "*", ...optional].includes(category)) return category;
  throw new Refusal(400, `There is no optional category "${category}". There are: ${optional.join(", ") || "none"}.`);
}

/** The audit entry names the address by its digest, so that erasure leaves nothing to find there. */
async function standing(
  { db, note }: Call,
  tenant: string,
  { addressHash, category }: Addition,
  changed: boolean,
): Promise<{ changed: boolean; suppressions: Suppressed[] }> {
  note({ tenant, subjects: [addressHash], detail: { addressHash, category, changed } });
  return { changed, suppressions: (await listSuppressions(db, { tenant, addressHash }, { limit: 100 })).items };
}
