import { Publisher } from "@oncepost/runtime/kafka/publisher";
import { ensureTopics } from "@oncepost/runtime/kafka/topics";
import type { Service } from "@oncepost/runtime/service/service";
import { Capture } from "./capture.js";
import { Exchanges } from "./exchanges.js";
import { hookRoute } from "./hook.js";
import { Rejections } from "./rejections.js";
import { unsubscribeRoutes } from "./unsubscribe.js";

/** Verifies webhooks, publishes their events, and answers once Kafka has them. It never touches Postgres. */
export async function start(service: Service): Promise<void> {
  await service.persist("reach Kafka", () => ensureTopics(service.config, ["events", "feedback", "rejections"]));
  const events = new Publisher(service, "events");
  const feedback = new Publisher(service, "feedback");
  const rejections = new Rejections(service, new Publisher(service, "rejections"));
  service.health.readyWhen("kafka", async () => (await events.reachable()) && feedback.reachable());
  service.app.use(unsubscribeRoutes(service, feedback));
  service.plainRoute = hookRoute(service, new Exchanges(service, rejections), new Capture(service, events, feedback));
}
