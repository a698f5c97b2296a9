import { ConfigError } from "@oncepost/core/config/error";
import { withAdmin } from "./client.js";
import { prefixed, type Topic } from "./topics.js";

/**
 * Raises a topic's count of partitions, and gives the old one. With a multiple, a resource either stays where it is or
 * moves to an added partition, which the processor holds back until the old ones have caught up.
 */
export function addPartitions(kind: Topic, count: number): Promise<number> {
  const topic = prefixed(kind);
  return withAdmin(async (admin) => {
    const present = (await admin.fetchTopicMetadata({ topics: [topic] })).topics[0]!.partitions.length;
    if (count === present) return present;
    if (!(count > present && count % present === 0)) {
      throw new ConfigError(
        `${topic} has ${present} partitions. To keep each resource's order, choose a multiple, such as ${2 * present}.`,
      );
    }
    await admin.createPartitions({ topicPartitions: [{ topic, count }] });
    return present;
  });
}
