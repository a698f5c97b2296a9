import { mentionsOf } from "./mentions.js";

const ann = mentionsOf("Ann.Lee+shop@Example.com");
const zoe = mentionsOf("zoë@bücher.example");

test.each([
  [ann, '{"to":"ANN.LEE+shop@example.com"}', '{"to":"[erased]"}'],
  [ann, "Write to <ann.lee+shop@example.com>.", "Write to <[erased]>."],
  [ann, "It is ann.lee+shop@example.com.", "It is [erased]."],
  [ann, "to=%3Cann.lee%2Bshop%40example.com%3E", "to=%3C[erased]%3E"],
  [ann, String.raw`"Hi\nann.lee\u002Bshop\u0040example.com"`, String.raw`"Hi\n[erased]"`],
  [ann, "ann.lee+shop&#64;example.com", "[erased]"],
  [zoe, "ZOË@bücher.example zoë@xn--bcher-kva.example", "[erased] [erased]"],
  [zoe, String.raw`zo\u00eb@b\u00fccher.example`, "[erased]"],
])("finds mention %#", (mentions, text, redacted) => {
  expect(mentions.redact(text)).toBe(redacted);
  expect(text).toMatch(new RegExp(mentions.rough, "i"));
});

test.each([
  "joann.lee+shop@example.com",
  "mary.ann.lee+shop@example.com",
  "ann.lee+shop@example.com.au",
  "ann.lee+shop@example.community",
  "annxlee+shop@example.com",
])("leaves %s alone", (other) => expect(ann.areIn(other)).toBe(false));
