import { outboxRows } from "./outbox.js";

test("records of any size stay whole while later ones are written", () => {
  const sizes = [0, 1, 30_000, 35_520, 5, 65_500, 65_536, 3, 1_000_000, 0, ...Array(3000).fill(17)];
  const rows = sizes.map((size, index) => ({ messages: [{ key: `${index}`, value: Buffer.alloc(size, index) }] }));
  const encoded = rows.map((row) => outboxRows.encode(row));
  const whole = encoded.map((bytes, index) => {
    const [{ key, value }] = outboxRows.decode(bytes).messages;
    return key === `${index}` && value.equals(rows[index].messages[0].value);
  });
  expect(whole.indexOf(false)).toBe(-1);
});
