import type { Admin } from "kafkajs";
import { withAdmin } from "./client.js";

const YOUNGEST_MS = 100;
const OLDEST_MS = 365 * 86_400_000;
/** Each halves the ratio's logarithm, so that an age is right within 2%. */
const HALVINGS = 10;

export interface Lag {
  count: number;
  oldestAt: Date | null;
}

/** For each topic, the records beyond the offsets that `applied` gives, and when the oldest of them was published. */
export function measureLag(
  topics: readonly string[],
  applied: (topic: string) => Promise<ReadonlyMap<number, number>>,
): Promise<Lag[]> {
  return withAdmin(async (admin) => {
    const lags: Lag[] = [];
    for (const topic of topics) {
      const ends = await admin.fetchTopicOffsets(topic);
      const stored = await applied(topic);
      const next = new Map(
        ends.map(({ partition, low }) => [partition, Math.max(Number(low), stored.get(partition) ?? 0)]),
      );
      const count = ends.reduce(
        (sum, { partition, high }) => sum + Math.max(0, Number(high) - next.get(partition)!),
        0,
      );
      lags.push({ count, oldestAt: count > 0 ? await oldestBeyond(admin, topic, next) : null });
    }
    return lags;
  });
}

/** Kafka tells a time's offset but not an offset's time, short of consuming. So this searches for the time. */
async function oldestBeyond(admin: Admin, topic: string, next: ReadonlyMap<number, number>): Promise<Date> {
  const now = Date.now();
  async function someOlderThan(ageMs: number): Promise<boolean> {
    const offsets = await admin.fetchTopicOffsetsByTimestamp(topic, Math.round(now - ageMs));
    return offsets.some(({ partition, offset }) => Number(offset) > next.get(partition)!);
  }
  if (!(await someOlderThan(YOUNGEST_MS))) return new Date(now);
  let [least, most] = [YOUNGEST_MS, OLDEST_MS];
  for (let left = HALVINGS; left > 0; left--) {
    const middle = Math.sqrt(least * most);
    if (await someOlderThan(middle)) least = middle;
    else most = middle;
  }
  return new Date(now - least);
}
