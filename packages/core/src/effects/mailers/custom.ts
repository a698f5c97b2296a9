import { milliseconds, type Duration } from "../../duration.js";
import { digest } from "../../identity.js";
import { checkMailerOptions, limitsOf, type AccountOptions } from "../account.js";
import type { Outcome } from "../effect.js";
import { freezeMail, thawMail } from "../frozen.js";
import type { Mail } from "../mail.js";
import type { Mailer } from "../mailer.js";

export type CustomOutcome = { kind: "accepted"; id?: string } | Exclude<Outcome, { kind: "accepted" }>;

export interface CustomMailerOptions extends AccountOptions {
  /** The provider's name. Mailers with the same `name` and `account` share their limits. */
  name: string;
  /** Makes one call, and never retries. A throw counts as `unknown`. */
  send(mail: Mail, call: { idempotencyKey: string; signal: AbortSignal }): Promise<CustomOutcome>;
  /** How long the provider surely honours `idempotencyKey`. Without it, nothing that may have gone out is repeated. */
  keyWindow?: Duration;
  /** Finds a mail whose reply was lost, by `mail.operationId`. */
  lookUp?(mail: Mail, search: { since: Date; signal: AbortSignal }): Promise<{ id?: string } | null | undefined>;
  probe?(signal: AbortSignal): Promise<void>;
}

const KINDS = ["retry", "fail", "pause", "unknown"];

/** A mailer for any other provider. */
export function custom(options: CustomMailerOptions): Mailer {
  checkMailerOptions("custom", options, ["name", "send", "keyWindow", "lookUp", "probe"]);
  const { name, keyWindow, lookUp, probe } = options;
  const account = digest("custom", name, options.account ?? "");
  return {
    provider: name,
    ...limitsOf(options, { concurrency: 16, timeout: "30s" }),
    keyWindowMs: keyWindow ? milliseconds(keyWindow) : 0,
    batchSize: 1,
    account: () => account,
    freeze: freezeMail,
    async send(call) {
      const said = await options.send(thawMail(call), { idempotencyKey: call.idempotencyKey, signal: call.signal });
      if (said?.kind === "accepted") return { outcome: { kind: "accepted", ids: [idOf(said)] }, answer: said.kind };
      if (KINDS.includes(said?.kind))
        return {
          outcome: { ...said, ...waitOf(said), reason: String(said.reason || `${name} gave no reason`) },
          answer: said.kind,
        };
      return { outcome: { kind: "unknown", reason: `the send function of ${name} returned no outcome` } };
    },
    lookUp:
      lookUp &&
      (async (request) => {
        const mail = thawMail(request);
        await request.pace();
        const found = await lookUp(mail, { since: request.since, signal: request.signal });
        return found ? [{ operationId: mail.operationId, providerId: idOf(found) }] : [];
      }),
    probe,
  };
}

// Nothing has checked the types of what a user's function gives.
function idOf({ id }: { id?: unknown }): string | null {
  return id === undefined || id === null ? null : String(id);
}

function waitOf({ afterMs }: { kind: string; afterMs?: unknown }): { afterMs: number | undefined } {
  return { afterMs: Number(afterMs) >= 0 ? Math.min(Number(afterMs), 86_400_000) : undefined };
}
