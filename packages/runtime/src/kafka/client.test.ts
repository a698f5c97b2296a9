import { once } from "node:events";
import { createServer } from "node:net";
import { withAdmin } from "./client.js";

test("a first seed broker that takes connections and hangs up is passed over, and then tried last", async () => {
  let connections = 0;
  const dead = createServer((socket) => {
    connections++;
    socket.on("error", () => undefined).once("data", () => socket.end());
  });
  await once(dead.listen(0, "127.0.0.1"), "listening");
  const brokers = process.env.KAFKA_BROKERS;
  process.env.KAFKA_BROKERS = `127.0.0.1:${dead.address().port},${brokers}`;
  try {
    for (let client = 0; client < 3; client++) {
      expect((await withAdmin((admin) => admin.describeCluster())).brokers).not.toHaveLength(0);
    }
    expect(connections).toBe(1);
  } finally {
    process.env.KAFKA_BROKERS = brokers;
    dead.close();
  }
});
