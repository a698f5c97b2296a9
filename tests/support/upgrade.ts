import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createClient } from "@oncepost/console/api/client";
import { startResend } from "@oncepost/infra/fakes/resend";
import { startSmtp } from "@oncepost/infra/fakes/smtp";
import { signDelivery, sources } from "oncepost";
import { stripeEvent } from "./pipeline.js";
import { ROOT, System } from "./system.js";
import { until } from "./until.js";

export const FIXTURES = `${ROOT}tests/fixtures`;
export const MIGRATIONS = `${ROOT}packages/runtime/migrations`;
const ROOT_TOKEN = "the-root-token-of-the-fixtures";

/** One record of a topic. A partition's records are in the order of their offsets, from 0. */
export interface TopicRecord {
  topic: string;
  partition: number;
  key: string;
  base64: string;
}

export const migrationDigest = (file: string) =>
  hash("sha256", readFileSync(`${MIGRATIONS}/${file}`, "utf8").replaceAll("\r\n", "\n"));

/** An installation around tests/configs/upgrade.config.ts, to make a fixture or to open one. */
export async function createInstallation(env = {}) {
  const [resend, smtp] = await Promise.all([startResend(), startSmtp()]);
  const system = await System.create("tests/configs/upgrade.config.ts", {
    RESEND_BASE_URL: resend.url,
    SMTP_PORT: String(smtp.port),
    ONCEPOST_ROOT_TOKEN: ROOT_TOKEN,
    ONCEPOST_PARTITIONS: "2",
    ...env,
  });

  async function post(source: "stripe" | "resend", body: unknown, secret = "whsec_c2hvcA==") {
    const signed = signDelivery(sources[source](), {
      secret,
      body,
      url: `${system.url("ingress")}/hooks/shop/${source}`,
    });
    await until(async () => (await fetch(signed.url, signed)).status !== 503);
  }

  return {
    system,
    resend,
    smtp,
    post,
    prefix: system.env.ONCEPOST_TOPIC_PREFIX!,
    api: (token = ROOT_TOKEN) => createClient({ url: system.url("console"), token }),
    order: (rule: string, order: string, id = `evt_${order}`) => post("stripe", { ...stripeEvent(rule, order), id }),
    /** The state of each order's mail. */
    states: async () =>
      Object.fromEntries(
        (await system.query("select record_id, state from oncepost.operations")).map((row) => [
          row.record_id,
          row.state,
        ]),
      ),
    count: async (table: string) => (await system.query(`select count(*)::int from oncepost.${table}`))[0].count,
    async stop() {
      await system.stop();
      await Promise.all([resend.close(), smtp.close()]);
    },
  };
}
