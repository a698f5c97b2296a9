// What must hold of every source for any header and any body.
import { stringifyJson } from "@oncepost/core/json";
import { withValue } from "@oncepost/core/sources/fields";
import { entries } from "@oncepost/core/sources/schemes/checks";
import { readEnvelopes, storable } from "@oncepost/runtime/envelopes";
import { envelopes } from "@oncepost/schemas/event";
import fc from "fast-check";
import { signDelivery, sources } from "oncepost";
import { delivery, verdict } from "./support/deliveries.js";
import { PROVIDERS } from "./support/providers.js";

const RUNS = { seed: 4, numRuns: 60 };
const ARRIVAL = { tenant: "shop", source: "any", deliveryId: "d", origin: "webhook" } as const;
const awkward = fc.string({
  unit: fc.constantFrom("\0", "\ud800", "\udc00", "\ufffd", "0", "d8", "é", "🧾", "<", "."),
});
const headerText = fc.string({ unit: fc.constantFrom(...' ,;=.%"\\é01a', "t=", "v1=", "v1,", "sha256=", "Basic ") });

/** The path of each value in a sample, the containers included. */
function pathsIn(value: unknown): string[][] {
  const below = typeof value === "object" && value ? Object.entries(value) : [];
  return [[], ...below.flatMap(([key, item]) => pathsIn(item).map((path) => [key, ...path]))];
}

describe.each(Object.entries(PROVIDERS))("%s", (_, provider) => {
  const { secret, signing } = provider.keys();
  const source = provider.source(secret);
  const sign = (body?: unknown) =>
    signDelivery(source, { secret: signing, type: provider.type, body, url: "/hooks/a/b" });

  test("no header makes a forged delivery verify, or makes verifying throw", async () => {
    const forged = signDelivery(source, { secret: provider.keys().signing, type: provider.type, url: "/hooks/a/b" });
    const change = fc.tuple(fc.constantFrom(...Object.keys(forged.headers)), headerText, fc.boolean(), headerText);
    await fc.assert(
      fc.asyncProperty(change, async ([name, before, keep, after]) => {
        const headers = { ...forged.headers, [name]: before + (keep ? forged.headers[name] : "") + after };
        expect(await verdict(source, { ...forged, headers })).not.toBe("verified");
      }),
      RUNS,
    );
  });

  test("no unsigned body verifies, or makes verifying throw", async () => {
    const { headers } = signDelivery(source, { secret: provider.keys().signing, url: "/hooks/a/b" });
    await fc.assert(
      fc.asyncProperty(fc.oneof(fc.json(), fc.uint8Array().map(Buffer.from)), async (body) => {
        expect(await verdict(source, { headers, body })).not.toBe("verified");
      }),
      RUNS,
    );
  });

  test("any value anywhere in an event gives an envelope that Avro and Postgres can hold", () => {
    const sample = source.sample({ id: "e", type: provider.type, time: Date.now() });
    const odd = fc.oneof(awkward, fc.jsonValue({ maxDepth: 1 }), fc.bigInt(), fc.constantFrom(null, "x".repeat(3000)));
    fc.assert(
      fc.property(fc.constantFrom(...pathsIn(sample)), odd, (path, value) => {
        const signed = sign(Buffer.from(stringifyJson(withValue(sample, path, value))));
        for (const envelope of readEnvelopes(source, signed, ARRIVAL)) {
          const { payload, original, ...facts } = envelopes.decode(envelopes.encode(envelope));
          expect({ ...facts, payload, original }).toEqual(envelope);
          expect(JSON.stringify(facts)).not.toMatch(/\\u0000|\\ud[89a-f]/);
          expect(Buffer.byteLength(facts.resource + facts.providerId)).toBeLessThanOrEqual(2048);
          expect(new Date(facts.occurredAt).getUTCFullYear()).toBeLessThan(10_000);
          expect(facts.unreadable ?? "the ").toMatch(/^the /);
        }
      }),
      RUNS,
    );
  });
});

test("a signature is found among any others, in any order and spacing", async () => {
  const source = sources.stripe({ secret: "whsec_a" });
  const signed = signDelivery(source);
  const own = signed.headers["stripe-signature"]!.split(",");
  const others = fc.array(fc.constantFrom("v0=abc", "v1=00", "v1=", "xv1=1", "payload=é", "secret"), { maxLength: 8 });
  const lists = others.chain((more) => fc.shuffledSubarray([...own, ...more], { minLength: own.length + more.length }));
  await fc.assert(
    fc.asyncProperty(lists, fc.constantFrom(",", ", ", ";", " "), async (list, separator) => {
      expect(await verdict(source, { ...signed, headers: { "stripe-signature": list.join(separator) } })).toBe(
        "verified",
      );
    }),
    RUNS,
  );
});

test("a list's entries are those that start with the prefix", () => {
  const item = fc.tuple(fc.constantFrom("v1,", "v1a,", "v2,"), fc.base64String({ minLength: 4 }));
  fc.assert(
    fc.property(fc.array(item, { maxLength: 12 }), (items) => {
      const expected = items.filter(([tag]) => tag === "v1,").map(([, value]) => value);
      expect(entries("v1,")(items.map((parts) => parts.join("")).join(" "))).toEqual(expected);
    }),
    RUNS,
  );
});

test("ids that differ only in what Postgres refuses stay different events", () => {
  const of = (id: string) => readEnvelopes(sources.stripe(), delivery({ id: `e${id}` }), ARRIVAL)[0]!;
  fc.assert(
    fc.property(fc.uniqueArray(awkward, { minLength: 20, maxLength: 40 }), (ids) => {
      expect(new Set(ids.map((id) => of(id).id)).size).toBe(ids.length);
      expect(new Set(ids.map((id) => of(id).providerId)).size).toBe(ids.length);
      expect(new Set(ids.map((id) => storable("🧾".repeat(300) + id))).size).toBe(ids.length);
    }),
    { ...RUNS, numRuns: 20 },
  );
});
