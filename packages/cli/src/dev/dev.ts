import { dirname } from "node:path";
import { ConfigError } from "@oncepost/core/config/error";
import { localSignIn } from "@oncepost/infra/stack/sign-in";
import { defaultDataDir, startStack, type Need, type Stack } from "@oncepost/infra/stack/stack";
import { setting } from "@oncepost/runtime/service/settings";
import { existingConfigPath, maskedServers } from "../project.js";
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
  checkKafka();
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
        onReady: (urls) => announce(urls, mailbox, signIn.link),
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

/** With a database of its own, `dev` would take events from the real processors and move their offsets. */
function checkKafka(): void {
  const brokers = setting("KAFKA_BROKERS")?.split(",") ?? [];
  const host = brokers.map((broker) => otherHost(`kafka://${broker.trim()}`)).find(Boolean);
  if (!host || otherHost(setting("DATABASE_URL")) || setting("ONCEPOST_TOPIC_PREFIX")) return;
  throw new ConfigError(
    `KAFKA_BROKERS names ${host}, and its events would be taken into a local database. ` +
      "Unset it to get a local Kafka, or set ONCEPOST_TOPIC_PREFIX to get topics of your own.",
  );
}

/** The URL's host, unless it is this machine. */
function otherHost(url: string | undefined): string | undefined {
  const host = url && URL.parse(url)?.hostname;
  return host && !["127.0.0.1", "localhost", "[::1]"].includes(host) ? host : undefined;
}

function catchMail(): Promise<Mailbox> {
  const host = otherHost(setting("DATABASE_URL"));
  if (host) {
    throw new ConfigError(
      `DATABASE_URL names ${host}, and all mail that is due there would end in the mailbox and count as sent. ` +
        "Unset it to get a local database, or pass --send.",
    );
  }
  return startMailbox((mail, url) => console.log(`Mail to ${mail.recipient}: ${JSON.stringify(mail.subject)}  ${url}`));
}

function startServers({ registry }: DevOptions): Promise<Stack> {
  console.log("Starting Kafka and Postgres");
  const needs: Need[] = registry ? ["kafka", "postgres", "registry"] : ["kafka", "postgres"];
  function onDeath(message: string): void {
    console.error(`oncepost: ${message}`);
    process.exit(1);
  }
  return startStack({ dataDir: defaultDataDir(), needs, log: console.log, onDeath });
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
  Console   ${urls.console}/${new URL(signInLink).hash}
`);
}
