// What `npm start` runs: the local stack, stand-ins for a shop or mailer that is not named, and `oncepost start`.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { ConfigError } from "@oncepost/core/config/error";
import { checkServicePorts } from "@oncepost/infra/stack/ports";
import { isServerSetting } from "@oncepost/infra/stack/server-settings";
import { localSignIn } from "@oncepost/infra/stack/sign-in";
import { defaultDataDir, startStack, type Stack } from "@oncepost/infra/stack/stack";
import { spawnTethered } from "@oncepost/infra/stack/tether";
import { portOf } from "@oncepost/runtime/service/settings";
import { hasRealMailer, startStandIns } from "./stand-ins.js";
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
    const link = signIn.publish(`http://127.0.0.1:${portOf("console")}`);
    if (story) await playStory({ ...story, ingress, databaseUrl: stack.env.DATABASE_URL! });
    else console.log(`Ready. Webhooks go to ${ingress}/hooks/shop/stripe and ${ingress}/hooks/shop/resend.`);
    console.log(`  Its console, signed in    ${link}`);
    return exited;
  }

  try {
    await Promise.race([interrupted, exited, narrate()]);
    // Only until we signal them ourselves does this tell of a death that nobody asked for.
    if (oncepost.signalCode) throw new ConfigError(`The services were killed by ${oncepost.signalCode}.`);
  } finally {
    oncepost.kill("SIGTERM");
    await exited;
    signIn.withdraw();
  }
  return oncepost.exitCode ?? 0;
}

/** The environment may name a live installation, which the demo's rules and servers would harm. */
function ignoreOtherServers(): void {
  const names = Object.keys(process.env).filter((name) => process.env[name] && isServerSetting(name));
  if (names.length > 0) console.log(`The demo runs servers of its own, and ignores ${names.sort().join(", ")}.`);
  // An empty value also masks a `.env` file, in which only Redis could get past the stack's own variables.
  for (const name of [...names, "REDIS_URL"]) process.env[name] = "";
  delete process.env.PGSSLMODE;
}

function isReady(url: string): Promise<boolean> {
  const answer = fetch(`${url}/readyz`).then((response) => response.json() as Promise<{ ok?: boolean }>);
  return answer.then(({ ok }) => ok === true).catch(() => false);
}

try {
  await checkServicePorts();
  ignoreOtherServers();
  const starting = startStack({
    dataDir: defaultDataDir(),
    needs: ["kafka", "postgres", "registry"],
    sends: hasRealMailer(),
    log: console.log,
  });
  // The servers end with this process, so an early Ctrl-C need not wait for them.
  const stack = await Promise.race([starting, interrupted.then(() => undefined)]);
  process.exit(stack ? await run(stack).finally(() => stack.stop()) : 0);
} catch (error) {
  console.error(error instanceof ConfigError ? `oncepost: ${error.message}` : error);
  process.exit(1);
}
