import type { Books } from "./books.js";
import { EVENTS_TOPIC } from "./cluster.js";
import { readBacklog } from "./evidence.js";
import { waitUntil } from "./patience.js";
import type { Rig } from "./rig.js";
import type { Traffic } from "./traffic.js";

const TOPICS = [EVENTS_TOPIC, "oncepost.feedback"];

/** Waits until the providers have nothing left to post, and the installation nothing left to do. */
export function drain({ cluster, pool, signal }: Rig, traffic: Traffic, books: Books): Promise<void> {
  async function isDrained(): Promise<boolean> {
    if (!traffic.idle) throw new Error(`${traffic.courier.unanswered} deliveries are unanswered`);
    const { deliveries } = books.counts;
    const lengths = await Promise.all(TOPICS.map((topic) => cluster.length(topic)));
    const { applied, parked, unsent, inDoubt } = await readBacklog(pool, TOPICS);
    const left = Object.entries({
      "records unread": lengths.reduce((sum, length) => sum + length, -applied),
      "events parked": parked,
      "mails unsent": unsent,
      "mails with a key still unknown": inDoubt.filter((id) => books.read(id)).length,
    }).filter(([, count]) => count !== 0);
    if (left.length > 0) throw new Error(left.map(([what, count]) => `${count} ${what}`).join(", "));
    // Mail that went out meanwhile brings feedback.
    return traffic.idle && books.counts.deliveries === deliveries;
  }
  return waitUntil("the work is done", signal, isDrained, 250);
}
