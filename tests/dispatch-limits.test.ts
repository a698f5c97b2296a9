import { randomUUID } from "node:crypto";
import { SharedLimits } from "@oncepost/dispatcher/shared-limits";

const cleanups = [];
afterAll(() => cleanups.forEach((cleanup) => cleanup()));

/** Two instances' shares of a new account. Each call gives how many calls were granted. */
async function instances(limits) {
  const account = randomUUID();
  const open = async () => {
    const shared = await SharedLimits.open({ log: console, onStop: (cleanup) => cleanups.push(cleanup) });
    const standing = { calls: 0, wanted: 0, concurrency: 100, gapMs: 0, slackMs: 0, holdMs: 0, ...limits };
    return async (changes) => (await shared.shareOf(account).exchange({ ...standing, ...changes })).calls;
  };
  return Promise.all([open(), open()]);
}

test("an instance that has every call gives way to one that waits", async () => {
  const [first, second] = await instances({ concurrency: 4 });
  expect([await first({ wanted: 9 }), await second({ wanted: 9 })]).toEqual([4, 0]);
  expect([await first({ calls: 1, wanted: 9 }), await second({ wanted: 9 })]).toEqual([1, 2]);
});

test("a 429 that one instance got holds the other", async () => {
  const [first, second] = await instances({});
  await first({ holdMs: 60_000 });
  expect(await second({ wanted: 1 })).toBe(0);
});

test("a rate that one instance has learned binds the other", async () => {
  const [first, second] = await instances({});
  await first({ gapMs: 60_000 });
  expect(await second({ wanted: 8 })).toBe(1);
});
