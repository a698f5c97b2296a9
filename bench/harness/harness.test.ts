import { markdown, median, medians, percentile } from "./report.ts";
import { traffic } from "./webhooks.ts";

test("the traffic has a second event for a fifth of the orders, and repeats a tenth", () => {
  const bodies = traffic({ first: 40, count: 200 }).map((request) => request.toString().split("\r\n\r\n")[1]);
  const events = bodies.map((body) => JSON.parse(body));
  expect(events).toHaveLength(260);
  expect(new Set(events.map(({ id }) => id)).size).toBe(240);
  expect(new Set(events.map(({ data }) => data.object.metadata.order_id)).size).toBe(200);
  expect(median(bodies.map((body) => body.length))).toBeCloseTo(1300, -2);
});

test("medians and percentiles", () => {
  expect([median([]), median([10, 2, 9]), median([4, 1])]).toEqual([undefined, 9, 2.5]);
  expect(medians([{ a: 1, b: 5 }, { a: 3 }, { a: 20, b: undefined }])).toEqual({ a: 3, b: 5 });
  const hundred = Array.from({ length: 100 }, (_, index) => 100 - index);
  expect([percentile(hundred, 99), percentile(hundred, 100)]).toEqual([99, 100]);
});

test("a target is met, missed, or left out when it was not measured", () => {
  const targets = [
    { target: "fast", measured: 2, least: 2 },
    { target: "slow", measured: 10.1, most: 10 },
    { target: "void", measured: undefined, least: 1 },
  ];
  const text = markdown({ title: "T", tables: [], targets, voided: [] });
  expect(text).toMatch(/fast.*yes.*\n.*slow.*NO/);
  expect(text).not.toContain("void");
});
