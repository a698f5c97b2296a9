import fc from "fast-check";
import { BOUNCE_CLASSES, FEEDBACK_KINDS } from "./feedback.js";
import { fold, merge, transportState } from "./fold.js";

const SEEDED = { seed: 6, numRuns: 300 };

const facts = fc
  .array(
    fc.record({
      kind: fc.constantFrom(...FEEDBACK_KINDS),
      time: fc.nat(9),
      bounce: fc.constantFrom(null, ...BOUNCE_CLASSES),
    }),
  )
  .map((all) => all.map((fact, index) => ({ ...fact, eventId: `e${index >> 1}`, nth: index & 1 })));

test("every order and duplication gives the same projection", () => {
  const cases = facts.chain((all) =>
    fc.subarray(all).chain((again) => {
      const arrivals = [...all, ...again];
      return fc.tuple(fc.constant(all), fc.shuffledSubarray(arrivals, { minLength: arrivals.length }));
    }),
  );
  fc.assert(
    fc.property(cases, ([all, arrivals]) => void expect(fold(arrivals)).toEqual(fold(all))),
    SEEDED,
  );
});

test("folding batch by batch gives what folding afresh gives", () => {
  fc.assert(
    fc.property(facts, fc.nat(10), (all, cut) => {
      const [first, second] = [fold(all.slice(0, cut)), fold(all.slice(cut))];
      expect(merge(first, second)).toEqual(fold(all));
      expect(merge(second, first)).toEqual(fold(all));
    }),
    SEEDED,
  );
});

test.each([
  ["opened", undefined],
  ["sent", "accepted"],
  ["delayed sent", "delayed"],
  ["delivered delayed sent", "delivered"],
  ["delivered bounced:address", "bounced"],
  ["bounced:policy delivered", "bounced"],
  ["bounced:soft delayed", "bounced"],
  ["delivered bounced:soft", "delivered"],
  ["delivered bounced:undetermined bounced:soft", "delivered"],
  ["failed sent", "failed"],
  ["suppressed", "failed"],
  ["delivered complained", "delivered"],
])("after %s, the transport is %s", (story, state) => {
  const told = story.split(" ").map((word, time) => {
    const [kind, bounce = null] = word.split(":");
    return { eventId: "e", nth: time, kind, bounce, time };
  });
  expect(transportState(fold(told).transport)).toBe(state);
});
