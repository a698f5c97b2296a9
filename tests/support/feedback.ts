import { randomUUID } from "node:crypto";
import { createClient } from "@oncepost/console/api/client";
import { startResend } from "@oncepost/infra/fakes/resend";
import { startSmtp } from "@oncepost/infra/fakes/smtp";
import { Database } from "@oncepost/runtime/store/database";
import { feedbackOf } from "@oncepost/runtime/store/feedback";
import { signDelivery, sources } from "oncepost";
import { stripeEvent } from "./pipeline.js";
import { System } from "./system.js";
import { until } from "./until.js";

export const TOKEN = "the-root-token-of-these-tests";
export const HARD = { type: "Permanent", subType: "General", message: "550 5.1.1 No such user" };
export const SOFT = { type: "Transient", subType: "MailboxFull", message: "452 4.2.2 Mailbox full" };
export const POLICY = { type: "Permanent", subType: "General", message: "550 5.7.1 Blocked by policy" };

/** The operator API and the CLI of a running system. */
export function operate(system: System) {
  const url = system.url("console");
  const api = createClient({ url, token: TOKEN });
  return {
    api,
    cli: (...args: string[]) => system.cli(args, { ONCEPOST_URL: url, ONCEPOST_TOKEN: TOKEN }),
    finished: ({ id }) =>
      until(async () => {
        const job = await api.job({ id });
        return job.finishedAt && job;
      }),
  };
}

/** Two tenants with a Resend webhook each and one that they share, around tests/configs/feedback.config.ts. */
export async function startFeedback(env = {}, resendOptions = {}) {
  const [resend, smtp] = await Promise.all([startResend(resendOptions), startSmtp()]);
  const system = await System.create("tests/configs/feedback.config.ts", {
    RESEND_BASE_URL: resend.url,
    SMTP_PORT: String(smtp.port),
    ONCEPOST_ROOT_TOKEN: TOKEN,
    ...env,
  });
  await system.start("start");
  const db = new Database(system.env.DATABASE_URL);

  async function post(path: string, source, options) {
    const signed = signDelivery(source, { ...options, url: `${system.url("ingress")}/hooks/${path}` });
    await until(async () => (await fetch(signed.url, signed)).status === 200);
  }
  const order = (rule: string, id: string, tenant = "north") =>
    post(`${tenant}/stripe`, sources.stripe(), { secret: `whsec_${tenant}`, body: stripeEvent(rule, id) });
  const operation = async (rule: string, id: string, tenant = "north") =>
    (
      await system.query(
        "select * from oncepost.operations where (rule, record_id, tenant) = ($1, $2, $3)",
        rule,
        id,
        tenant,
      )
    )[0];
  const settled = (rule: string, id: string, tenant = "north") =>
    until(async () => {
      const found = await operation(rule, id, tenant);
      return found && !["pending", "sending", "retrying"].includes(found.state) && found;
    });

  /** Posts Resend's word about a message, to a tenant's source or to `pool`. Gives the event's id. */
  async function report(mail, type: string, options = {}) {
    const {
      via = mail.tenant ?? "north",
      id = `msg_${randomUUID()}`,
      time = Date.now(),
      tagged = true,
      ...more
    } = options;
    const tags = tagged && mail.id ? { op_id: mail.id } : undefined;
    const data = { email_id: mail.provider_id, to: [mail.address], tags, ...more };
    await post(via === "pool" ? via : `${via}/resend`, sources.resend(), {
      id,
      secret: `whsec_${Buffer.from(`the secret of ${via}`).toString("base64")}`,
      body: { type: `email.${type}`, created_at: new Date(time).toISOString(), data },
    });
    return id;
  }
  const stored = (id: string) =>
    until(async () => (await system.query("select * from oncepost.events where provider_id = $1", id))[0]);

  return {
    system,
    db,
    resend,
    smtp,
    ...operate(system),
    order,
    operation,
    settled,
    report,
    stored,
    /** Has a rule send, and gives its operation once that has come to rest. */
    send: (rule: string, id: string, tenant = "north") => order(rule, id, tenant).then(() => settled(rule, id, tenant)),
    /** Reports, and gives the event once it is stored. */
    hear: (mail, type: string, options = {}) => report(mail, type, options).then(stored),
    feedback: async ({ id }) => (await feedbackOf(db, [id])).get(id),
    async stop() {
      await db.close();
      await system.stop();
      await Promise.all([resend.close(), smtp.close()]);
    },
  };
}
