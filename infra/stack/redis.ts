import { join } from "node:path";
import { freePort, LOOPBACK } from "./ports.js";
import { program } from "./programs.js";
import { keptSecret } from "./secret.js";
import { Server, type Site } from "./server.js";

/** Redis only shares rate limits, so it saves nothing. */
export async function redisServer(site: Site): Promise<{ server: Server; url: string }> {
  const file = await program("redis-server", site.log);
  const port = await freePort();
  const password = `r${keptSecret(join(site.dataDir, "redis-password"))}`;
  const args = ["--bind", LOOPBACK, "--port", String(port), "--requirepass", password, "--save", ""];
  const server = new Server({
    name: "Redis",
    port,
    logFile: join(site.dataDir, "redis.log"),
    ready: /ready to accept connections/i,
    stopSignal: "SIGTERM",
    onDeath: site.onDeath,
    prepare: async () => ({ file, args, cwd: site.dataDir }),
  });
  return { server, url: `redis://:${password}@${LOOPBACK}:${port}` };
}
