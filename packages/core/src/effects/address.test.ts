import fc from "fast-check";
import { addressHash, normalizeAddress, parseAddress } from "./address.js";
import { formatMailbox, readMailbox } from "./mailbox.js";

test.each([
  ["ada@example.com", { address: "ada@example.com" }],
  [" \u200bO'Neil+tag@Example.com\u00a0\r\n", { address: "O'Neil+tag@Example.com" }],
  ["Ada Lovelace <ada@example.com>", { address: "ada@example.com", name: "Ada Lovelace" }],
  ["Lovelace, Ada <ada@example.com>", { address: "ada@example.com", name: "Lovelace, Ada" }],
  ['"A \\"B\\" <c@example.org>" <ada@example.com>', { address: "ada@example.com", name: 'A "B" <c@example.org>' }],
  ["ada@example.com (Ada)", { address: "ada@example.com", name: "Ada" }],
  ["<mailto:ada@example.com>", { address: "ada@example.com" }],
  ["用户@例子.example", { address: "用户@例子.example" }],
])("reads %j", (text, expected) => {
  expect(parseAddress(text)).toEqual(expected);
});

test.each([
  ["", "empty"],
  [undefined, "missing"],
  [42, "number"],
  ["secret", 'no "@"'],
  ["secret@example.com, b@example.com", "more than one"],
  ["secret@example.com <b@example.com>", "more than one"],
  ["A <secret@example.com>, B <b@example.com>", "more than one"],
  ["secret@example.com\r\nBcc: b@example.com", "line break"],
  ["b,secret@example.com", "before the"],
  ["=?utf-8?q?secret=40example.org=3e?=@example.com", "before the"],
  ["secret@example.com/path", "domain"],
  ["secret@example..com", "domain"],
  ["secret@", "domain"],
  [`secret@${"a".repeat(300)}.example`, "too long"],
])("refuses %j without quoting it", (text, cause) => {
  expect(() => parseAddress(text)).toThrow(cause);
  expect(() => parseAddress(text)).not.toThrow("secret");
});

test("every spelling of an address has one hash, within its installation", () => {
  const spellings = [
    "zoë@bücher.example",
    "ZOE\u0308@BU\u0308CHER.example.",
    " Zoë <zoë@xn--bcher-kva.example> ",
    "MAILTO:zoë@bücher.example",
  ];
  expect(new Set(spellings.map(normalizeAddress))).toEqual(new Set(["zoë@xn--bcher-kva.example"]));
  expect(normalizeAddress('"Ada"@example.com')).toBe("ada@example.com");
  expect(normalizeAddress("ada+1@example.com")).not.toBe("ada@example.com");
  expect(addressHash("one", spellings[0])).toBe(addressHash("one", spellings[1]));
  expect(addressHash("one", spellings[0])).not.toBe(addressHash("two", spellings[0]));
});

test("no name changes the address that a mailbox names, and each reads back", () => {
  const piece = fc.constantFrom("a", "é", "🙂", " ", ",", '"', "\\", "<", ">", "@", ";", "=?", "?=", "(", ".");
  fc.assert(
    fc.property(fc.string({ unit: piece, minLength: 1, maxLength: 30 }), fc.boolean(), (name, ascii) => {
      const text = formatMailbox({ address: "ada@example.com", name }, ascii);
      expect(parseAddress(text).address).toBe("ada@example.com");
      expect(readMailbox(text)).toEqual({ address: "ada@example.com", name });
    }),
    { seed: 1, numRuns: 300 },
  );
});
