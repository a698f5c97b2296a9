import { addressHash } from "@oncepost/core/effects/address";
import { importedId } from "@oncepost/core/identity";
import type { Ruling } from "@oncepost/core/rules/decide";
import type { Admission } from "@oncepost/core/rules/evaluate";
import { hindrance } from "@oncepost/core/rules/hindrance";
import { intendedBy, type Intended } from "@oncepost/runtime/store/decisions";
import type { Store } from "@oncepost/runtime/store/open";
import { readStandings, type Replayable, type Standing } from "@oncepost/runtime/store/replays";
import type { Finding } from "./run.js";

export const SENDS = "would send";
export const DOUBTFUL = "needs confirmation";

const EXISTING: Record<Exclude<Standing["state"], "skipped" | null>, Finding> = {
  accepted: { outcome: "already sent" },
  pending: { outcome: "already queued" },
  retrying: { outcome: "already queued" },
  sending: { outcome: "already queued" },
  unknown: { outcome: "left alone", reason: "it may have been sent: settle it" },
  failed: { outcome: "left alone", reason: "its operation failed: retry that" },
  canceled: { outcome: "left alone", reason: "its operation was canceled: retry that" },
};

/**
 * Says for each ruling what recording it would lead to: one finding for each operation that it calls for. `effects`
 * holds what each event has caused before, and `counted` the operations that earlier rulings would already make.
 */
export async function foresee(
  { db, installation }: Store,
  rulings: readonly Ruling[],
  effects: ReadonlyMap<string, Replayable["effects"]>,
  counted: Set<string>,
): Promise<Finding[][]> {
  const intended = rulings.map((ruling) => intendedBy(installation, ruling));
  const asked = intended.flat().map(({ id, key, ruling: { event, rule }, planned: { target } }) => ({
    id,
    tenant: event.tenant,
    importedId: importedId(installation, event.tenant, rule!, key),
    addressHash: target.address && addressHash(installation, target.address),
  }));
  const standings = await db.transaction((tx) => readStandings(tx, asked), { byKey: true });

  let next = 0;
  return rulings.map(({ verdict, event }, index) => {
    if (verdict.kind === "skip") return [{ outcome: "skipped", reason: verdict.reason }];
    return intended[index]!.map((one) =>
      foreseeOne(one, verdict, standings[next++]!, effects.get(event.id) ?? [], counted),
    );
  });
}

function foreseeOne(
  { id, key, ruling, planned }: Intended,
  { subject }: Admission,
  { state, imported, suppressions }: Standing,
  effects: Replayable["effects"],
  counted: Set<string>,
): Finding {
  if (imported) return { outcome: "already sent", reason: "its key was imported" };
  if (state !== null && state !== "skipped") return EXISTING[state];

  // Before any obstacle: the ruling would make an operation all the same, which a retry or a lifted suppression sends.
  const shadow = ruling.mode === "shadow";
  const other = effects.find((effect) => effect.rule !== ruling.rule || effect.key !== key);
  if (other && !shadow && !counted.has(id)) {
    const under = other.rule === ruling.rule ? "another key" : `the rule "${other.rule}"`;
    return { outcome: DOUBTFUL, reason: `the event already had an effect under ${under}` };
  }
  if (planned.fault !== undefined) return { outcome: "would fail", reason: planned.fault };
  const obstacle = hindrance(subject, planned, suppressions, Date.now());
  if (obstacle) return { outcome: obstacle.startsWith("suppressed") ? "suppressed" : "skipped", reason: obstacle };
  if (counted.has(id)) return { outcome: "duplicate", reason: "an earlier event here is about the same fact" };
  counted.add(id);
  return { outcome: SENDS, reason: shadow ? "but the rule is in shadow mode" : undefined };
}
