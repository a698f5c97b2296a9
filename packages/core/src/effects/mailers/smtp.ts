import { ConfigError, describeError } from "../../config/error.js";
import { reveal, type Secret } from "../../config/secrets.js";
import { digest } from "../../identity.js";
import { checkMailerOptions, limitsOf, type AccountOptions } from "../account.js";
import type { Reply } from "../effect.js";
import { freezeMail, thawMail } from "../frozen.js";
import type { Mailer } from "../mailer.js";
import { describeRefusal, toOutcome, verdictOf, type ReplyTable } from "../replies.js";
import { oneLine, quotable } from "../text.js";
import type { Failure, Relay, Server } from "./smtp-relay.js";

export interface SmtpOptions extends AccountOptions {
  host: string;
  /** 587 by default, or 465 with implicit TLS. */
  port?: number;
  user?: string | Secret;
  password?: string | Secret;
  /** By default `implicit` on port 465, `none` on loopback, and otherwise `starttls`, which is then required. */
  tls?: "implicit" | "starttls" | "none";
  /** The certificate, in PEM, of a private authority that signed the server's. */
  ca?: string;
}

const TEMPORARY = Array.from({ length: 100 }, (_, index) => 400 + index);

/** `status` is the server's reply code, and `code` the command that it answered. */
const REPLIES: ReplyTable = [
  ["pause", { message: /daily .*(?:quota|limit)|sending (?:quota|limit)|\b5\.4\.5\b/i }],
  ["limited", { status: [421, 451, 454], message: /\brate\b|throttl|too many (?:messages|connections)/i }],
  ["retry", { status: TEMPORARY }],
  ["fail", { status: [552] }],
  // Postfix holds back what it has against the client or the sender until RCPT TO.
  ["pause", { message: /(?:sender address|client host|helo command) rejected/i }],
  ["pause", { code: ["RCPT TO"], message: /authentication (?:is )?required/i }],
  ["suppress", { code: ["RCPT TO"], message: /\b5\.1\.1\b/ }],
  ["pause", { status: [530, 534, 535] }],
  [
    "pause",
    { code: ["RCPT TO"], message: /relay(?:ing)? (?:access )?(?:denied|not|prohibited)|(?:not|unable to) relay/i },
  ],
  ["pause", { message: /not verified/i }],
  ["fail", { code: ["RCPT TO", "DATA"] }],
];

/** Errors with no reply code that show our own settings to be wrong. */
const SETTINGS_AT_FAULT = ["EAUTH", "ENOAUTH", "ETLS", "EREQUIRETLS", "ECONFIG"];

/** SMTP has no idempotency key and no search, so a reply lost after the body stays unknown. */
export function smtp(options: SmtpOptions): Mailer {
  checkMailerOptions("smtp", options, ["host", "port", "user", "password", "tls", "ca"]);
  const server = serverOf(options);
  let relay: Promise<Relay> | undefined;
  const connect = (): Promise<Relay> =>
    (relay ??= import("./smtp-relay.js").then(({ Relay }) => new Relay(server, () => loginOf(options))));

  return {
    provider: "smtp",
    ...limitsOf(options, { concurrency: 8, timeout: "2m" }),
    keyWindowMs: 0,
    batchSize: 1,
    account() {
      const user = loginOf(options)?.user ?? "";
      return digest("smtp", server.host, server.port, options.account ?? user);
    },
    freeze: freezeMail,
    async send(call) {
      const result = await (await connect()).send(thawMail(call), call.signal);
      if ("error" in result) return replyTo(result);
      return { outcome: { kind: "accepted", ids: [result.messageId] }, answer: oneLine(result.response) };
    },
    probe: async (signal) => (await connect()).probe(signal),
  };
}

function replyTo({ error, bodySent }: Failure): Reply {
  const { code = "", command, response, responseCode: status } = error;
  const answer = response && oneLine(response).slice(0, 500);
  // After the body, only a reply to the body itself says that the mail was not taken.
  if (bodySent && !(code === "EMESSAGE" && status && status >= 400)) {
    return { outcome: { kind: "unknown", reason: `SMTP: no answer: ${quotable(describeError(error))}` }, answer };
  }
  if (!status) {
    const settings = error instanceof ConfigError || SETTINGS_AT_FAULT.includes(code);
    const verdict = settings ? "pause" : code === "EENVELOPE" || code === "EMESSAGE" ? "fail" : "retry";
    return { outcome: toOutcome(verdict, `SMTP: not sent: ${quotable(describeError(error))}`), answer };
  }
  // What the table leaves is a refusal of the greeting, the login or the sender.
  const refusal = { status, code: command, message: response?.slice(4) };
  return { outcome: toOutcome(verdictOf(REPLIES, refusal) ?? "pause", describeRefusal("SMTP", refusal)), answer };
}

function serverOf({ host, port, tls, ca }: SmtpOptions): Server {
  if (!host) throw new ConfigError("SMTP needs a `host`.");
  if (port !== undefined && !(Number.isInteger(port) && port > 0 && port < 65536)) {
    throw new ConfigError("SMTP's `port` must be a whole number from 1 to 65535.");
  }
  if (tls !== undefined && !["implicit", "starttls", "none"].includes(tls)) {
    throw new ConfigError('SMTP\'s `tls` must be "implicit", "starttls" or "none".');
  }
  const loopback = /^(?:localhost|::1|127(?:\.\d+){3})$/.test(host);
  const mode = tls ?? (port === 465 ? "implicit" : loopback ? "none" : "starttls");
  return { host, port: port ?? (mode === "implicit" ? 465 : 587), tls: mode, ca };
}

function loginOf({ user, password }: SmtpOptions): { user: string; pass: string } | undefined {
  if (user === undefined && password === undefined) return undefined;
  const login = { user: reveal(user ?? ""), pass: reveal(password ?? "") };
  if (!login.user || !login.pass) throw new ConfigError("SMTP needs both `user` and `password`, or neither.");
  return login;
}
