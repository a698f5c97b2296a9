import { Semaphore } from "./semaphore.js";

test("permits that are held go back in parts, and none goes back twice", async () => {
  const semaphore = new Semaphore(() => 10);
  const keep = await semaphore.hold(10);
  void semaphore.take(4);
  void semaphore.take(7);
  const waiting = [7, 9, 6, 0, 0].map((count) => (keep(count), semaphore.waiting));
  expect(waiting).toEqual([2, 2, 1, 1, 1]);
});
