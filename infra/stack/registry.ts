import { rmSync } from "node:fs";
import { join } from "node:path";
import { cached, downloaded, type Log } from "./cache.js";
import { maven } from "./maven.js";
import { freePort, LOOPBACK } from "./ports.js";
import { program } from "./programs.js";
import { Server, type Site } from "./server.js";
import { runToEnd } from "./tether.js";

const VERSION = "2.3.1.Final";
const NAME = `apicurio-registry-app-${VERSION}`;
export const REGISTRY_PATH = "/apis/ccompat/v6";

async function download(log: Log): Promise<string> {
  const copy = await maven("copy", [`-Dartifact=io.apicurio:apicurio-registry-app:${VERSION}:tar.gz:all`], log);
  async function fetchInto(folder: string): Promise<void> {
    await copy(folder);
    await runToEnd("unpack the schema registry", { file: "tar", args: ["-xzf", `${NAME}-all.tar.gz`], cwd: folder });
    rmSync(join(folder, `${NAME}-all.tar.gz`));
  }
  return cached({ name: NAME, title: "the schema registry", fetchInto }, log);
}

/** Apicurio, behind Confluent's API. It is downloaded only when it starts, since nothing waits for it. */
export async function registryServer(site: Site): Promise<{ server: Server; url: string }> {
  const java = await program("java", site.log);
  const port = await freePort();
  const server = new Server({
    name: "The schema registry",
    port,
    logFile: join(site.dataDir, "registry.log"),
    ready: /started in .*Listening on/,
    held: /Database may be already in use/,
    stopSignal: "SIGTERM",
    onDeath: site.onDeath,
    prepare: async () => ({
      file: java,
      cwd: site.dataDir,
      args: [
        ...["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"],
        `-Dquarkus.http.host=${LOOPBACK}`,
        `-Dquarkus.http.port=${port}`,
        // Without a write delay, schema ids survive `kill -9`.
        "-Dquarkus.datasource.jdbc.url=jdbc:h2:file:./registry/schemas;WRITE_DELAY=0",
        ...["-jar", join(downloaded(NAME) ?? (await download(site.log)), `${NAME}-runner.jar`)],
      ],
    }),
  });
  return { server, url: `http://${LOOPBACK}:${port}${REGISTRY_PATH}` };
}
