import { ok, requireFields, startMailApi, type FakeMailApi, type MailApiOptions, type Wire } from "./mail-api.js";
import type { Submitted } from "./post-office.js";
import type { Incoming, Outgoing } from "./server.js";

function error(status: number, message: string): Outgoing {
  return { status, body: { message } };
}

const MAILGUN: Wire = {
  key: ({ headers }) =>
    /^api:(.+)$/.exec(Buffer.from(headers.authorization?.slice("Basic ".length) ?? "", "base64").toString())?.[1],
  read: (request) => (/^\/v3\/[^/]+\/messages$/.test(request.path) ? readForm(request) : undefined),
  idOf: (unique) => `<${unique}@mg.example>`,
  accepted: ([id]) => ok({ id, message: "Queued. Thank you." }),
  refusals: {
    defer: error(408, "Request timeout"),
    refuse: error(400, "to parameter is not a valid address. please check documentation"),
    "rate-limit": error(429, "Too many requests"),
    "bad-key": { status: 401, body: "Forbidden" },
    quota: error(429, "Domain mg.example is not allowed to send: daily request limit (100) exceeded"),
    error: error(500, "Internal Server Error"),
  },
  query({ path, query }, { inbox }) {
    if (!path.endsWith("/events")) return undefined;
    const found = inbox.filter(
      (mail) => mail.recipient === query.get("recipient") || mail.id === `<${query.get("message-id")}>`,
    );
    const items = found.map(({ id, operationId, recipient, time }) => ({
      event: "delivered",
      timestamp: time / 1000,
      recipient,
      message: { headers: { "message-id": id.slice(1, -1) } },
      "user-variables": { op_id: operationId },
    }));
    return ok({ items });
  },
};

async function readForm({ body, headers: { "content-type": type = "" } }: Incoming): Promise<Submitted[]> {
  const form = await new Response(new Uint8Array(body), { headers: { "content-type": type } }).formData();
  const field = (name: string): string | undefined => form.get(name)?.toString().replaceAll("\r\n", "\n");
  const [from = "", subject = "", text, html] = ["from", "subject", "text", "html"].map(field);
  requireFields({ from, to: field("to"), html: html ?? text });

  const named = [...form].filter(([name]) => name.startsWith("h:") && name !== "h:Reply-To");
  const headers = Object.fromEntries(named.map(([name, value]) => [name.slice(2), String(value)]));
  const files = form.getAll("attachment").filter((file) => typeof file !== "string");
  const attachments = await Promise.all(
    files.map(async (file) => ({
      filename: file.name,
      contentType: file.type,
      base64: Buffer.from(await file.arrayBuffer()).toString("base64"),
    })),
  );
  const mail = {
    operationId: field("v:op_id"),
    from,
    replyTo: field("h:Reply-To"),
    subject,
    text,
    html,
    headers,
    attachments,
  };
  return ["to", "cc", "bcc"].flatMap((name) => form.getAll(name)).map((to) => ({ ...mail, to: String(to) }));
}

export function startMailgun(options: MailApiOptions = {}): Promise<FakeMailApi> {
  return startMailApi(MAILGUN, options);
}
