import type { ServiceName } from "@oncepost/runtime/service/settings";
import { Argument, type Command } from "commander";
import { runThreads } from "../run-threads.js";
import { stopSignal } from "../stop-signal.js";

const SERVICES: Record<ServiceName, string> = {
  ingress: "verify webhooks and publish them to Kafka",
  processor: "deduplicate events and decide what to send",
  dispatcher: "send what is due, and record the answers",
  console: "serve the operator API and its web page",
};
const NAMES = Object.keys(SERVICES) as ServiceName[];

async function run(names: readonly ServiceName[]): Promise<void> {
  await runThreads(names, stopSignal());
  process.exit(0);
}

export function addServiceCommands(program: Command): void {
  program.commandsGroup("Run:");
  program
    .command("start")
    .description("run all four services in one process")
    .addHelpText(
      "after",
      "\nExample:\n  KAFKA_BROKERS=localhost:9092 DATABASE_URL=postgres://localhost/oncepost oncepost start",
    )
    .action(() => run(NAMES));

  for (const name of NAMES) {
    program
      .command(name)
      .description(SERVICES[name])
      .action(() => run([name]));
  }

  program
    .command("migrate")
    .description("bring the database up to date (the services also do so when they start)")
    .action(async () => {
      const { Database } = await import("@oncepost/runtime/store/database");
      const { migrate } = await import("@oncepost/runtime/store/migrate");
      const db = new Database();
      const applied = await migrate(db).finally(() => db.close());
      console.log(applied.length > 0 ? `Applied ${applied.join(", ")}.` : "The database is up to date.");
    });

  program
    .command("partitions")
    .description("add partitions to a topic while traffic flows, keeping each resource's order")
    .addArgument(new Argument("<topic>").choices(["events", "feedback", "outbox"]))
    .argument("<count>", "a multiple of the present count", Number)
    .addHelpText("after", "\nExample:\n  oncepost partitions events 24")
    .action(async (topic: "events" | "feedback" | "outbox", count: number) => {
      const { addPartitions } = await import("@oncepost/runtime/kafka/partitions");
      console.log(`The ${topic} topic had ${await addPartitions(topic, count)} partitions, and has ${count}.`);
    });
}
