import { ConfigError, describeError } from "@oncepost/core/config/error";
import { everyFault, type Fault } from "./faults.js";
import { waitUntil } from "./patience.js";
import { Random } from "./random.js";
import type { Rig } from "./rig.js";
import type { Traffic } from "./traffic.js";

/** How many faults should come between two on one target, which gives the first time to heal. */
const APART = 5;
/** What a fault takes on average. The load is spread by it, so that it lasts as long as the faults. */
const FAULT_SECONDS = 2.5;
/** Deliveries a second while faults remain, even if that makes more than were asked for. */
const LEAST_RATE = 50;

export interface Plan {
  seed: number;
  /** At least this many deliveries are answered 200. */
  deliveries: number;
  faults: number;
  /** Keeps to the faults whose name has this text. */
  only?: string;
}

export interface Struck {
  fault: string;
  hit: string;
  /** From the blow until a new order on every partition has been mailed. */
  recoverySeconds: number;
}

/** Deals whole shuffled decks, so that every kind comes once before any comes again. */
export function schedule({ seed, faults, only = "" }: Omit<Plan, "deliveries">): Fault[] {
  const random = new Random(seed, "schedule");
  const dealt: Fault[] = [];
  let deck: Fault[] = [];
  while (dealt.length < faults) {
    if (deck.length === 0) deck = random.shuffle(named(only, everyFault(random)));
    const recent = dealt.slice(-APART).map(({ target }) => target);
    const idleFor = ({ target }: Fault): number => APART - recent.lastIndexOf(target);
    const alike = ({ target }: Fault): number => deck.filter((other) => other.target === target).length;
    // Targets with many faults left go first, or they would all be left for the end.
    const next = deck.reduce((best, one) =>
      (idleFor(one) - idleFor(best) || alike(one) - alike(best)) > 0 ? one : best,
    );
    dealt.push(...deck.splice(deck.indexOf(next), 1));
  }
  return dealt;
}

function named(text: string, faults: Fault[]): Fault[] {
  const found = faults.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()));
  if (found.length > 0) return found;
  throw new ConfigError(`No fault's name has "${text}". They are:${faults.map(({ name }) => `\n  ${name}`).join("")}`);
}

/** Runs the load and the faults. Each fault follows as soon as mail flows again, while the last may still be healing. */
export async function play(rig: Rig, traffic: Traffic, plan: Plan, onStruck: (struck: Struck) => void): Promise<void> {
  const healing = new Map<string, Promise<unknown>>();

  function spreadOver(seconds: number): void {
    const rate = Math.max(LEAST_RATE, (plan.deliveries - traffic.planned) / seconds);
    traffic.rate = () => (traffic.planned < plan.deliveries ? rate : LEAST_RATE);
  }

  async function loadUpTo(share: number): Promise<void> {
    while (traffic.planned < share * plan.deliveries) {
      const before = traffic.planned;
      await waitUntil("more orders can be placed", rig.signal, () => traffic.planned > before, 20);
    }
  }

  // The first fault must not be blamed for a cold start.
  if (plan.faults > 0) await traffic.timeRecovery("keyed");
  for (const [index, fault] of schedule(plan).entries()) {
    spreadOver((plan.faults - index) * FAULT_SECONDS);
    await loadUpTo(index / (plan.faults + 1) - 0.1);
    await healing.get(fault.target);
    try {
      const { hit, heal } = await fault.strike({ rig, traffic, random: new Random(plan.seed, `fault ${index}`) });
      const recoveryMs = await traffic.timeRecovery(fault.tenant ?? "keyed");
      onStruck({ fault: fault.name, hit, recoverySeconds: Math.round(recoveryMs / 100) / 10 });
      const healed = Promise.resolve(heal?.());
      healed.catch(() => undefined);
      healing.set(fault.target, healed);
    } catch (error) {
      throw new Error(`At fault ${index + 1} (${fault.name}): ${describeError(error)}`, { cause: error });
    }
  }
  spreadOver(1);
  await loadUpTo(1);
  traffic.rate = () => 0;
  await Promise.all(healing.values());
}
