interface Waiting<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/**
 * Group commit: what is asked for while `atOnce` calls are under way goes into the next one, so groups grow under
 * load and a lone item never waits. `run` gives a result for each item, in order.
 */
export function group<Item, Result>(
  run: (items: Item[]) => Promise<Result[]>,
  { most, atOnce }: { most: number; atOnce: number },
): (item: Item) => Promise<Result> {
  const waiting: Waiting<Item, Result>[] = [];
  let running = 0;
  let scheduled = false;

  function schedule(): void {
    if (!scheduled) setImmediate(flush);
    scheduled = true;
  }

  function flush(): void {
    scheduled = false;
    while (waiting.length > 0 && running < atOnce) void call(waiting.splice(0, most));
  }

  async function call(taken: Waiting<Item, Result>[]): Promise<void> {
    running++;
    try {
      const results = await run(taken.map(({ item }) => item));
      taken.forEach(({ resolve }, index) => resolve(results[index]!));
    } catch (error) {
      for (const { reject } of taken) reject(error);
    }
    running--;
    schedule();
  }

  return (item) =>
    new Promise((resolve, reject) => {
      waiting.push({ item, resolve, reject });
      schedule();
    });
}
