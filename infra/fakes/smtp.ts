import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type AddressInfo, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { formatMailbox } from "@oncepost/core/effects/mailbox";
import PostalMime, { type Address } from "postal-mime";
import { PostOffice, type MailFault, type PostOfficeOptions, type Submitted } from "./post-office.js";

export interface SmtpOptions extends PostOfficeOptions {
  /** With this, it asks for a login, by any user. */
  password?: string;
  /** What it says to a command in place of yes. `null` hangs up. */
  onCommand?(line: string): string | null | undefined;
}

export type FakeSmtp = PostOffice & { port: number; connections: number; close(): Promise<void> };

/** Faults strike at the end of the body, where a lost reply matters. */
const REFUSALS: Partial<Record<MailFault, string>> = {
  defer: "451 4.3.0 Try again later",
  refuse: "554 5.6.0 Message refused",
  "rate-limit": "454 4.7.0 Maximum sending rate exceeded",
  "bad-key": "530 5.7.0 Authentication required",
  quota: "550 5.4.5 Daily sending quota exceeded",
  error: "something went wrong",
};

export async function startSmtp(options: SmtpOptions = {}): Promise<FakeSmtp> {
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    fake.connections++;
    sockets.add(socket.on("close", () => sockets.delete(socket)));
    // A client that breaks off is no fault of the fake's.
    converse(socket, fake, options).catch(() => socket.destroy());
  });
  await once(server.listen(options.port ?? 0, "127.0.0.1"), "listening");
  const fake = Object.assign(new PostOffice(options), {
    port: (server.address() as AddressInfo).port,
    connections: 0,
    async close() {
      const closed = once(server.close(), "close");
      for (const socket of sockets) socket.destroy();
      await closed;
    },
  });
  return fake;
}

async function converse(socket: Socket, office: PostOffice, options: SmtpOptions): Promise<void> {
  let loggedIn = options.password === undefined;
  let recipients: string[] = [];
  let body: string[] | undefined;

  function command(line: string): string | null {
    const [verb, , credentials = ""] = line.split(" ");
    switch (verb?.toUpperCase()) {
      case "EHLO":
        return "250-mail.example\r\n250-SMTPUTF8\r\n250 AUTH PLAIN";
      case "AUTH":
        loggedIn ||= Buffer.from(credentials, "base64").toString().split("\0")[2] === options.password;
        return loggedIn ? "235 2.7.0 Accepted" : "535 5.7.8 Bad credentials";
      case "MAIL":
        recipients = [];
        return loggedIn ? "250 OK" : "530 5.7.0 Authentication required";
      case "RCPT":
        recipients.push(/<(.*)>/.exec(line)?.[1] ?? "");
        return "250 OK";
      case "DATA":
        body = [];
        return "354 Go on";
      case "QUIT":
        return "221 Bye";
      default:
        return "502 5.5.1 Not implemented";
    }
  }

  socket
    .setNoDelay()
    .on("error", () => undefined)
    .write("220 mail.example ESMTP\r\n");
  for await (const line of createInterface({ input: socket, crlfDelay: Infinity })) {
    if (body && line !== ".") {
      body.push(line.replace(/^\./, ""));
      continue;
    }
    const whole = body?.join("\r\n");
    body = undefined;
    const scripted =
      whole === undefined ? options.onCommand?.(line) : await take(office, await read(whole, recipients));
    const reply = scripted === undefined ? command(line) : scripted;
    if (reply === null) socket.destroy();
    else socket.write(`${reply}\r\n`);
  }
}

/** The reply to a whole mail, or null to hang up. */
async function take(office: PostOffice, mails: (Submitted & { messageId: string })[]): Promise<string | null> {
  const request = office.begin("DATA", mails);
  const fault = (request.fault = office.faults.next(request));
  let reply = fault === "hang-up" ? null : fault && REFUSALS[fault];
  if (reply === undefined) {
    if (fault === "stall") await office.faults.stall();
    for (const mail of mails) office.deliver(mail, mail.messageId);
    if (fault === "accept-then-stall") await office.faults.stall();
    reply = fault === "accept-then-hang-up" ? null : fault === "accept-then-error" ? "something went wrong" : "250 OK";
  }
  office.end(request, reply === null ? undefined : Number.parseInt(reply));
  return reply;
}

/** One mail for each recipient of the envelope, which is what decides who gets it. */
async function read(raw: string, recipients: string[]): Promise<(Submitted & { messageId: string })[]> {
  const mail = await PostalMime.parse(raw, { attachmentEncoding: "base64" });
  const party = (one: Address | undefined): string | undefined =>
    one && formatMailbox({ name: one.name, address: one.address ?? "" });
  const headers = Object.fromEntries(mail.headers.map(({ originalKey, value }) => [originalKey, value]));
  return recipients.map((address) => ({
    messageId: mail.messageId ?? randomUUID(),
    operationId: headers["X-Oncepost-Operation"],
    from: party(mail.from) ?? "",
    to: formatMailbox({ name: mail.to?.[0]?.name, address }),
    replyTo: party(mail.replyTo?.[0]),
    subject: mail.subject ?? "",
    text: mail.text,
    html: mail.html,
    headers,
    attachments: mail.attachments.map((one) => ({
      filename: one.filename ?? "",
      contentType: one.mimeType,
      base64: String(one.content),
    })),
  }));
}
