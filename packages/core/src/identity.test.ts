import fc from "fast-check";
import { eventId, idempotencyKey, operationId, spellKey } from "./identity.js";

const identity = { tenant: "shop", rule: "receipt", key: "ord_1", step: "email", recipient: "", copy: 0 };

// Stored rows are found by these. If one changes, everything is sent again. Worked out with sha256sum.
test("identities never change", () => {
  expect(eventId("shop", "stripe", "evt_1")).toBe("76d7bd1e-9b6f-037a-e26f-dded10dfde09");
  expect(operationId("installation", identity)).toBe("68ddfe86-5a29-8f44-f0ff-6349ba2cb3d8");
  expect(spellKey(["a/b", 7, 2n ** 64n, "100%"])).toBe("a%2Fb/7/18446744073709551616/100%25");
});

test("each part of an operation's identity, and each rendering, counts", () => {
  const ids = Object.keys(identity).map((part) => operationId("installation", { ...identity, [part]: "other" }));
  expect(new Set([...ids, operationId("installation", identity), operationId("staging", identity)]).size).toBe(8);
  expect(idempotencyKey([{ id: "a", renders: 0 }])).not.toBe(idempotencyKey([{ id: "a", renders: 1 }]));
  expect(idempotencyKey([{ id: "a", renders: 0 }])).toMatch(/^[\w-]{1,64}$/);
});

test("different keys are spelled differently, in text that Postgres stores unchanged", () => {
  const unit = fc.constantFrom("a", "/", "%", "2F", "%2F", "\0", "\ud800", "\udc00", "%ud800", "\ufffd", "😀");
  const key = fc.array(fc.string({ unit, minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 3 });
  const seen = new Map();
  fc.assert(
    fc.property(key, (parts) => {
      const spelled = spellKey(parts);
      expect(Buffer.from(spelled).toString().replaceAll("\0", "")).toBe(spelled);
      expect(seen.get(spelled) ?? parts).toEqual(parts);
      seen.set(spelled, parts);
    }),
    { seed: 1, numRuns: 3000 },
  );
});
