import { createRequire } from "node:module";
import { jest } from "@jest/globals";
import fc from "fast-check";
import { encodeProduce } from "./produce-request.js";

const theirs = createRequire(import.meta.url)("kafkajs/src/protocol/requests/produce/v7/request");

test("the bytes are those that kafkajs writes for a producer that is not idempotent", async () => {
  const clock = jest.spyOn(Date, "now").mockReturnValue(1_800_000_000_000);
  const value = fc.option(
    fc.constantFrom(0, 1, 63, 64, 8191, 8192, 70_000).map((length) => Buffer.alloc(length, "abc")),
  );
  const messages = fc.array(fc.record({ key: fc.string({ unit: "binary", maxLength: 80, size: "max" }), value }), {
    minLength: 1,
    maxLength: 70,
    size: "max",
  });
  const partitions = fc.array(fc.record({ partition: fc.nat(1000), messages }), { maxLength: 3 });
  const property = fc.asyncProperty(partitions, async (some) => {
    const topicData = [{ topic: "oncepost.events", partitions: some.map((one) => ({ ...one, firstSequence: -1 })) }];
    const request = { acks: -1, timeout: 5000, topicData };
    const expected = await theirs({ ...request, producerId: -1, producerEpoch: -1 }).encode();
    expect(encodeProduce(request).equals(expected.buffer)).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 }).finally(() => clock.mockRestore());
});
