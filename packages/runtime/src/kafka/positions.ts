import { withAdmin } from "./client.js";
import { groupOf } from "./consumer.js";
import { prefixed, type Topic } from "./topics.js";

/** Where a partition's log begins and ends, and how far the processors told Kafka that they have got. */
export interface Extent {
  topic: string;
  partition: number;
  start: number;
  end: number;
  /** Negative when nothing is committed. */
  committed: number;
}

export function readExtents(kind: Topic): Promise<Extent[]> {
  const topic = prefixed(kind);
  return withAdmin(async (admin) => {
    const [group] = await admin.fetchOffsets({ groupId: groupOf("processor", kind), topics: [topic] });
    const committed = new Map(group?.partitions.map(({ partition, offset }) => [partition, Number(offset)]));
    return (await admin.fetchTopicOffsets(topic)).map(({ partition, low, high }) => ({
      topic,
      partition,
      start: Number(low),
      end: Number(high),
      committed: committed.get(partition) ?? -1,
    }));
  });
}
