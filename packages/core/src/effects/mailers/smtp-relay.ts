import { Readable } from "node:stream";
import MailComposer from "nodemailer/lib/mail-composer";
import SMTPConnection from "nodemailer/lib/smtp-connection";
import { asciiAddress } from "../address.js";
import { OPERATION_HEADER } from "../headers.js";
import type { Address, Mail } from "../mail.js";
import { encodeWords } from "../mailbox.js";

export interface Server {
  host: string;
  port: number;
  tls: "implicit" | "starttls" | "none";
  ca: string | undefined;
}

export interface Failure {
  error: Error & { code?: string; command?: string; response?: string; responseCode?: number };
  /** False when the server cannot have seen the mail's end. */
  bodySent: boolean;
}

type Login = () => { user: string; pass: string } | undefined;

const IDLE_MS = 5000;
const HANDSHAKE_MS = 30_000;

/**
 * Connections to one server. They are driven directly, since nodemailer's transports send again by themselves and
 * report a break before the body just like one after it.
 */
export class Relay {
  readonly #server: Server;
  readonly #login: Login;
  readonly #idle = new Map<SMTPConnection, NodeJS.Timeout>();

  constructor(server: Server, login: Login) {
    this.#server = server;
    this.#login = login;
  }

  async send(mail: Mail, signal: AbortSignal): Promise<{ messageId: string; response: string } | Failure> {
    let bodySent = false;
    try {
      const envelope = { from: asciiAddress(mail.from.address), to: [asciiAddress(mail.to.address)] };
      const messageId = `<${mail.operationId}@${envelope.from.split("@")[1]}>`;
      const bytes = await compose(mail, messageId);
      const body = new Readable({
        read() {
          bodySent = true;
          this.push(bytes);
          this.push(null);
        },
      });
      const connection = this.#takeIdle() ?? (await this.#open(signal));
      const sent = await step<{ response: string }>(connection, signal, (done) =>
        connection.send({ ...envelope, size: bytes.length }, body, done),
      );
      this.#keep(connection);
      return { messageId, response: sent?.response ?? "" };
    } catch (error) {
      return { error: error as Failure["error"], bodySent };
    }
  }

  async probe(signal: AbortSignal): Promise<void> {
    (await this.#open(signal)).quit();
  }

  async #open(signal: AbortSignal): Promise<SMTPConnection> {
    const { host, port, tls, ca } = this.#server;
    const login = this.#login();
    const connection = new SMTPConnection({
      host,
      port,
      secure: tls === "implicit",
      requireTLS: tls === "starttls",
      ignoreTLS: tls === "none",
      tls: { ca },
      connectionTimeout: HANDSHAKE_MS,
      greetingTimeout: HANDSHAKE_MS,
      socketCloseTimeout: 0,
      allowInternalNetworkInterfaces: true,
    });
    // An idle connection that breaks is simply not used again.
    connection.on("error", () => undefined);
    await step(connection, signal, (done) => connection.connect(done));
    if (login) await step(connection, signal, (done) => connection.login(login, done));
    return connection;
  }

  #keep(connection: SMTPConnection): void {
    const leave = (): void => {
      this.#idle.delete(connection);
      if (!connection.destroyed) connection.quit();
    };
    if (connection._socket) connection._socket.unref();
    this.#idle.set(connection, setTimeout(leave, IDLE_MS).unref());
  }

  #takeIdle(): SMTPConnection | undefined {
    for (const [connection, timer] of this.#idle) {
      clearTimeout(timer);
      this.#idle.delete(connection);
      if (connection.destroyed || !connection._socket) continue;
      connection._socket.ref();
      return connection;
    }
    return undefined;
  }
}

/** Runs one exchange. Whatever goes wrong closes the connection. */
function step<Result>(
  connection: SMTPConnection,
  signal: AbortSignal,
  start: (done: (error?: Error | null, result?: Result) => void) => void,
): Promise<Result | undefined> {
  return new Promise((resolve, reject) => {
    const abort = (): void => done(new Error("the time ran out"));
    function done(error?: Error | null, result?: Result): void {
      signal.removeEventListener("abort", abort);
      connection.off("error", done);
      if (!error) return resolve(result);
      reject(error);
      connection.close();
    }
    if (signal.aborted) return abort();
    signal.addEventListener("abort", abort);
    connection.on("error", done);
    start(done);
  });
}

function compose(mail: Mail, messageId: string): Promise<Buffer> {
  // A mail reader would decode text that merely looks like an encoded word, unless it is encoded itself.
  const literal = (text: string): string => (text.includes("=?") ? encodeWords(text) : text);
  const party = ({ address, name = "" }: Address): Required<Address> => ({
    address: asciiAddress(address),
    name: literal(name),
  });
  return new MailComposer({
    from: party(mail.from),
    to: party(mail.to),
    replyTo: mail.replyTo && party(mail.replyTo),
    subject: literal(mail.subject),
    text: mail.text,
    html: mail.html,
    messageId,
    headers: { ...mail.headers, [OPERATION_HEADER]: mail.operationId },
    attachments: mail.attachments.map(({ filename, contentType, base64 }) => ({
      filename,
      contentType,
      content: Buffer.from(base64, "base64"),
      contentTransferEncoding: "base64",
    })),
    disableFileAccess: true,
    disableUrlAccess: true,
  })
    .compile()
    .build();
}
