// What `npm start` runs: the local stack, stand-ins for whatever the environment does not name, and `oncepost start`.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { ConfigError } from "@oncepost/core/config/error";
import { checkServicePorts } from "@oncepost/infra/stack/ports";
import { localSignIn } from "@oncepost/infra/stack/sign-in";
import { defaultDataDir, startStack, type Stack } from "@oncepost/infra/stack/stack";
import { spawnTethered } from "@oncepost/infra/stack/tether";
import { portOf } from "@oncepost/runtime/service/settings";
import { startStandIns } from "./stand-ins.js";
import { playStory } from "./story.js";

const CLI = fileURLToPath(new URL("../../../packages/cli/bin/oncepost.js", import.meta.url));
const CONFIG = fileURLToPath(new URL("../oncepost.config.ts", import.meta.url));

const interrupted = new Promise((resolve) => process.on("SIGINT", resolve).on("SIGTERM", resolve));

async function run(stack: Stack): Promise<number> {
  const standIns = await startStandIns();
  const { story } = standIns;
  const quiet = story && { ONCEPOST_LOG_LEVEL: process.env.ONCEPOST_LOG_LEVEL ?? "error" };
  const signIn = localSignIn(defaultDataDir());
  const env = { ...stack.env, ...signIn.env, ...standIns.env, ...quiet, ONCEPOST_CONFIG: CONFIG };
  const oncepost = spawnTethered({ file: process.execPath, args: [CLI, "start"], env }, "inherit");
  const exited = once(oncepost, "exit");
  const ingress = `http://127.0.0.1:${portOf("ingress")}`;

  async function narrate(): Promise<unknown> {
    while (!(await isReady(ingress))) await sleep(25);
    if (story) await playStory({ ...story, ingress, databaseUrl: stack.env.DATABASE_URL! });
    else console.log(`Ready. Webhooks go to ${ingress}/hooks/shop/stripe and ${ingress}/hooks/shop/resend.`);
    console.log(`  Its console, signed in    ${signIn.link}`);
    return exited;
  }

  try {
    await Promise.race([interrupted, exited, narrate()]);
  } finally {
    oncepost.kill("SIGTERM");
    await exited;
  }
  return oncepost.exitCode ?? 0;
}

function isReady(url: string): Promise<boolean> {
  const answer = fetch(`${url}/readyz`).then((response) => response.json() as Promise<{ ok?: boolean }>);
  return answer.then(({ ok }) => ok === true).catch(() => false);
}

try {
  await checkServicePorts();
  const starting = startStack({
    dataDir: defaultDataDir(),
    needs: ["kafka", "postgres", "registry"],
    log: console.log,
  });
  // The servers end with this process, so an early Ctrl-C need not wait for them.
  const stack = await Promise.race([starting, interrupted.then(() => undefined)]);
  process.exit(stack ? await run(stack).finally(() => stack.stop()) : 0);
} catch (error) {
  console.error(error instanceof ConfigError ? `oncepost: ${error.message}` : error);
  process.exit(1);
}
