import { setTimeout as sleep } from "node:timers/promises";

const MOST = 1000;

interface Waiter<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/**
 * Group commit. Callers hand in one item each; `run` gets all that gathered while its last call was busy, and gives
 * a result for each, in order. So groups grow under load, and a lone item never waits for company. Where
 * nothing urgent waits on the results, a rest after each group makes the next one larger.
 */
export function grouped<Item, Result>(
  run: (items: Item[]) => Promise<readonly Result[]>,
  restMs = 0,
): (item: Item) => Promise<Result> {
  const waiting: Waiter<Item, Result>[] = [];
  let busy = false;

  async function drain(): Promise<void> {
    while (waiting.length > 0) {
      const group = waiting.splice(0, MOST);
      try {
        const results = await run(group.map(({ item }) => item));
        group.forEach(({ resolve }, index) => resolve(results[index]!));
      } catch (error) {
        for (const { reject } of group) reject(error);
      }
      if (restMs > 0 && waiting.length < MOST) await sleep(restMs);
    }
    busy = false;
  }

  return (item) =>
    new Promise((resolve, reject) => {
      waiting.push({ item, resolve, reject });
      if (!busy) setImmediate(() => void drain());
      busy = true;
    });
}
