import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import { ConfigError, describeError } from "@oncepost/core/config/error";
import type { Delivered } from "@oncepost/infra/fakes/post-office";
import { startResend } from "@oncepost/infra/fakes/resend";
import { numberSetting } from "@oncepost/runtime/service/settings";
import express, { type Express } from "express";
import { Liquid } from "liquidjs";

const MOST_KEPT = 500;
const PAGES = new URL("../../mailbox/", import.meta.url);

// A mail's own HTML inherits this in its frame: it may show images and styles, and run nothing.
const POLICY =
  "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; img-src * data:";

export interface Mailbox {
  /** The page for people, and the mail API for the dispatcher. */
  url: string;
  apiUrl: string;
}

/** Catches mail, and shows the newest in a browser. It lasts as long as this process. */
export async function startMailbox(onMail: (mail: Delivered, url: string) => void): Promise<Mailbox> {
  const mails: Delivered[] = [];
  const port = numberSetting("ONCEPOST_MAILBOX_PORT", 0, 65535) ?? 8025;
  const server = createServer(routes(mails));
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error: NodeJS.ErrnoException) => {
    const cause = error.code === "EADDRINUSE" ? "it is in use" : describeError(error);
    throw new ConfigError(`The mailbox cannot listen on port ${port}: ${cause}. Set ONCEPOST_MAILBOX_PORT.`);
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const api = await startResend({
    countsOnly: true,
    onMail(mail) {
      if (mails.unshift(mail) > MOST_KEPT) mails.pop();
      onMail(mail, `${url}/?id=${mail.id}`);
    },
  });
  return { url, apiUrl: api.url };
}

function routes(mails: Delivered[]): Express {
  const root = fileURLToPath(PAGES);
  const liquid = new Liquid({ root, outputEscape: "escape" });
  return express()
    .use((request, response, next) => {
      // Any other name is a web page that has pointed its own domain at this machine.
      if (!["127.0.0.1", "localhost"].includes(request.hostname)) return void response.sendStatus(403);
      response.set("content-security-policy", POLICY);
      next();
    })
    .get("/", async ({ query }, response) => {
      const mail = query.id ? mails.find(({ id }) => id === query.id) : mails[0];
      response.send(await liquid.renderFile("page.liquid", { mails, mail }));
    })
    .get("/newest", (_request, response) => void response.json(mails[0]?.id ?? ""))
    .get("/mail.json", (_request, response) => void response.json(mails))
    .use(express.static(root));
}
