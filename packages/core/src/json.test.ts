import fc from "fast-check";
import { MAX_DEPTH, parseJson, stringifyJson } from "./json.js";

test.each([
  ["9007199254740991", 9007199254740991],
  ["9007199254740992", 9007199254740992n],
  ["-9007199254740993", -9007199254740993n],
  ["[1e21, 12345678901234567.5, 0.12345678901234567891]", [1e21, Number("12345678901234567.5"), 0.12345678901234568]],
  ["[1000000000000000, 820982911946154508]", [1e15, 820982911946154508n]],
  [
    '{"a\\"":"x 820982911946154508\\\\", "b":820982911946154508}',
    { 'a"': "x 820982911946154508\\", b: 820982911946154508n },
  ],
  ['{"id":820982911946154508,"id":"text","n":820982911946154509}', { id: "text", n: 820982911946154509n }],
])("%s is read exactly", (text, value) => {
  expect(parseJson(text)).toEqual(value);
});

test("__proto__ is an ordinary key", () => {
  const text = '{"__proto__":{"admin":820982911946154508},"b":{"__proto__":820982911946154508}}';
  const value = parseJson(text) as Record<string, unknown>;
  expect(value.admin).toBeUndefined();
  expect(stringifyJson(value)).toBe(text);
});

test("any value comes back as it was written", () => {
  const big = fc.bigInt({ min: 2n ** 53n, max: 10n ** 30n }).chain((n) => fc.constantFrom(n, -n));
  const text = fc.oneof(fc.string({ unit: "binary" }), big.map(String), fc.constantFrom("\ud800", '\\"', "\\"));
  const values = [big, text, fc.maxSafeInteger(), fc.boolean(), fc.constant(null)];
  fc.assert(
    fc.property(fc.anything({ values, key: text }), (value) => {
      expect(parseJson(stringifyJson(value))).toEqual(value);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("nesting and digits past the limits are refused by name", () => {
  const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);
  expect(() => parseJson(nested(MAX_DEPTH))).not.toThrow();
  expect(() => parseJson(nested(MAX_DEPTH + 1))).toThrow("nested more than 128 levels");
  expect(() => parseJson(nested(200_000))).toThrow("nested more than 128 levels");
  expect(parseJson(JSON.stringify(['"', "[".repeat(200_000)]))).toHaveLength(2);
  expect(() => parseJson("9".repeat(1_000_000))).toThrow("more than 1000 digits");
});

test.each(["ada@example.com is not here", '{"email": ada@example.com}'])(
  "the error for %s quotes none of it",
  (text) => {
    expect(() => parseJson(text)).toThrow(/^the body is not valid JSON( at position \d+)?$/);
  },
);
