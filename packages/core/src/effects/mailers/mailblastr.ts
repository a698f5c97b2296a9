import { checkMailerOptions, limitsOf } from "../account.js";
import { OPERATION_HEADER } from "../headers.js";
import type { Mail } from "../mail.js";
import type { Mailer } from "../mailer.js";
import { Api, type ApiOptions, type Dialect } from "./api.js";
import { RESEND_FORMAT, toResendMail } from "./resend-format.js";
import { probe, RESEND, status } from "./resend.js";

const MAILBLASTR: Dialect = {
  ...RESEND,
  name: "MailBlastr",
  baseUrl: "https://www.mailblastr.com/api",
  rateWindowMs: 60_000,
  replies: [
    ["pause", { code: ["daily_quota_exceeded", "monthly_quota_exceeded", "plan_limit_reached"] }],
    ["pause", { code: ["reputation_paused", "reputation_limit_exceeded", "sending_service_unavailable"] }],
    // Its SDK states that a request answered 503 was not applied.
    ["retry", { status: [503] }],
  ],
};

/** MailBlastr does not say how long it keeps a key. It once said 24 hours, so one hour is well inside. */
const KEY_WINDOW_MS = 3_600_000;

/** Its batch endpoint can send part of a batch, so it is not used. With no tags, a look-up could prove nothing. */
export function mailblastr(options: ApiOptions): Mailer {
  checkMailerOptions("mailblastr", options, ["apiKey", "baseUrl"]);
  const api = new Api(MAILBLASTR, options);
  return {
    provider: "mailblastr",
    ...limitsOf(options, { concurrency: 256, timeout: "30s", perSecond: 30 / 60 }),
    keyWindowMs: KEY_WINDOW_MS,
    batchSize: 1,
    account: () => api.account(),
    freeze: (mails) => ({ format: RESEND_FORMAT, body: JSON.stringify(mails.map(withoutTags)[0]) }),
    send: ({ body, idempotencyKey, signal }) =>
      api.send({ method: "POST", path: "/emails", headers: { "idempotency-key": idempotencyKey }, body, signal }, 1),
    status: (id, signal) => status(api, id, signal),
    probe: (signal) => probe(api, signal),
  };
}

function withoutTags(mail: Mail): object {
  return { ...toResendMail(mail), tags: undefined, headers: { ...mail.headers, [OPERATION_HEADER]: mail.operationId } };
}
