import { dirname } from "node:path";
import { localSignIn } from "@oncepost/infra/stack/sign-in";
import { defaultDataDir, startStack, type Need, type Stack } from "@oncepost/infra/stack/stack";
import { setting } from "@oncepost/runtime/service/settings";
import { existingConfigPath, maskedServers } from "../project.js";
import { checkServers } from "./guard.js";
import { startMailbox, type Mailbox } from "./mailbox.js";
import { narrate } from "./narrate.js";
import { startServices, type Services, type Urls } from "./services.js";
import { watchProject } from "./watch.js";

export interface DevOptions {
  send?: boolean;
  registry?: boolean;
}

/** Runs the project on the local stack until it is told to stop, and again after each change. */
export async function dev(options: DevOptions, stopSignal: () => Promise<void>): Promise<void> {
  const root = dirname(existingConfigPath());
  checkServers(process.env, options.send ?? false);
  const mailbox = options.send ? undefined : await catchMail();
  const stack = await startServers(options);
  // Until here Ctrl-C ends this process at once, even in mid-download, and the servers with it.
  const stopped = stopSignal();
  const signIn = localSignIn(defaultDataDir());
  void narrate(stack.env.DATABASE_URL!);

  const start = (): Services =>
    startServices(
      { ...environment(stack, mailbox), ...signIn.env },
      {
        onReady: (urls) => announce(urls, mailbox, signIn.publish(urls.console)),
        onEnd: signIn.withdraw,
        onFailure: () => console.log("Stopped. Waiting for a file to change."),
      },
    );

  let services = start();
  let restarted = Promise.resolve();
  let stopping = false;
  await watchProject(root, defaultDataDir(), (file) => {
    console.log(`\n${file} changed. Reloading.`);
    restarted = restarted.then(async () => {
      await services.stop();
      if (!stopping) services = start();
    });
  });

  await stopped;
  stopping = true;
  await restarted;
  await services.stop();
  await stack.stop();
}

function catchMail(): Promise<Mailbox> {
  return startMailbox((mail, url) => console.log(`Mail to ${mail.recipient}: ${JSON.stringify(mail.subject)}  ${url}`));
}

function startServers({ registry, send }: DevOptions): Promise<Stack> {
  console.log("Starting Kafka and Postgres");
  const needs: Need[] = registry ? ["kafka", "postgres", "registry"] : ["kafka", "postgres"];
  function onDeath(message: string): void {
    console.error(`oncepost: ${message}`);
    process.exit(1);
  }
  return startStack({ dataDir: defaultDataDir(), needs, sends: send, log: console.log, onDeath });
}

function environment(stack: Stack, mailbox: Mailbox | undefined): NodeJS.ProcessEnv {
  return {
    ...maskedServers(),
    ...stack.env,
    ONCEPOST_DIVERT_MAIL_TO: mailbox?.apiUrl ?? "",
    // Their first lines say where they listen.
    ONCEPOST_LOG_LEVEL: setting("ONCEPOST_LOG_LEVEL") === "debug" ? "debug" : "info",
  };
}

function announce(urls: Urls, mailbox: Mailbox | undefined, signInLink: string): void {
  console.log(`
Ready.
  Webhooks  ${urls.ingress}/hooks/{tenant}/{source}
  Mailbox   ${mailbox?.url ?? "none: mail really goes out"}
  Console   ${signInLink}
`);
}
