import { own } from "../collections.js";
import { ConfigError } from "../config/error.js";
import type { Event, Untyped } from "../rules/rule.js";
import type { Rendered, Rendering, Step, StepOptions, Subject, Target } from "../rules/step.js";
import { canonicalLocale, canonicalTimeZone, DEFAULT_LOCALE, DEFAULT_TIME_ZONE } from "../templates/locale.js";
import type { Tenant } from "../tenant.js";
import { toAttachments, type AttachmentInput } from "./attachments.js";
import { checkEmail } from "./email-check.js";
import { automaticMail, loopingAddress, notAllowed } from "./guards.js";
import { assembleHeaders } from "./headers.js";
import type { Address, Mail } from "./mail.js";
import type { Mailer } from "./mailer.js";
import { toAddress, toTarget, toTargets, type Recipients, type StrangersAddress } from "./recipients.js";
import { oneLine } from "./text.js";
import { unsubscribeLink } from "./unsubscribe.js";

type Given<Value, Rec, Payload> = Value | ((record: Rec, event: Event<Payload>, tenant: Tenant) => Value);

export interface EmailOptions<Rec = Untyped, Payload = Untyped> extends StepOptions<Rec, Payload> {
  /** A fixed address, or whom the record names. Any other address needs `addressFromEvent` or `replyToSender`. */
  to: string | ((record: Rec, tenant: Tenant) => Recipients) | StrangersAddress;
  template: string;
  /** The name of one of the tenant's mailers. `default` by default. */
  mailer?: string;
  /** The tenant's `from` by default. */
  from?: string | Address | ((tenant: Tenant) => string | Address);
  replyTo?: Given<string | Address | null | undefined, Rec, Payload>;
  headers?: Given<Record<string, string>, Rec, Payload>;
  attachments?: Given<readonly AttachmentInput[] | Promise<readonly AttachmentInput[]>, Rec, Payload>;
  /** For recipients that have none of their own. The tenant's by default. */
  locale?: Given<string | null | undefined, Rec, Payload>;
}

/** Never matches. TypeScript types a call late if it may return a function, and by then the rule's record is known. */
export function email<Rec>(options: never, unused: never): (record: Rec) => never;
/** A step that mails each recipient once. */
export function email<Rec = Untyped, Payload = Untyped>(options: EmailOptions<Rec, Payload>): Step<Rec, Payload>;
export function email(options: EmailOptions): Step | ((record: unknown) => never) {
  const { name = "email", mailer = "default", after, at, expires, to } = options;
  return {
    kind: "email",
    name,
    mailer,
    after,
    at,
    expires,
    cap: typeof to === "object" ? to?.cap : undefined,
    check: (config, rule) => checkEmail(options, config, rule),
    checkTenant(config, tenant) {
      senderOf(options, tenant);
      config.templates.check(options.template, tenant.templates);
    },
    targets: (subject) => targets(options, subject),
    guard: (subject, target) => guard(options, subject, target),
    render: (rendering) => render(options, rendering),
    effect: (tenant) => mailerOf(tenant, mailer),
  };
}

function targets({ to }: EmailOptions, { record, event, tenant }: Subject): Target[] {
  if (typeof to === "string") return toTargets(to);
  if (typeof to === "function") return toTargets(to(record, tenant));
  const given = to.address(record, event);
  try {
    return [toTarget("", given ?? "")];
  } catch {
    // A stranger's bad address must not fail the rule's other steps, so the guard skips this one.
    return [{ id: "" }];
  }
}

function guard(options: EmailOptions, subject: Subject, { address }: Target): string | undefined {
  if (address === undefined) return "there is no valid address to write to";
  if (typeof options.to === "object") {
    const answers = options.to.answers?.(subject.record);
    const ours = [subject.tenant.from?.address, senderOf(options, subject.tenant).address, ...(answers?.to ?? [])];
    const fixedReplyTo = typeof options.replyTo === "function" ? undefined : options.replyTo;
    if (fixedReplyTo) ours.push(toAddress(fixedReplyTo).address);
    const loop = (answers && automaticMail(answers)) ?? loopingAddress(address, ours);
    if (loop) return loop;
  }
  return notAllowed(address, subject.config.allowRecipients);
}

function render(options: EmailOptions, rendering: Rendering): Rendered | Promise<Rendered> {
  const { message, templateVersion } = compose(options, rendering);
  const rendered = { message, template: options.template, templateVersion };
  if (!options.attachments) return rendered;
  return Promise.resolve(given(options.attachments, rendering)).then((attachments) => {
    message.attachments = toAttachments(attachments);
    return rendered;
  });
}

function compose(options: EmailOptions, rendering: Rendering): { message: Mail; templateVersion: string } {
  const { config, tenant, event, record, steps, target, operationId } = rendering;
  const from = senderOf(options, tenant);
  if (target.address === undefined) throw new Error("There is no valid address to write to.");

  const recipient = {
    id: target.id,
    address: target.address,
    name: target.name ?? null,
    locale:
      firstValid(canonicalLocale, target.locale, given(options.locale, rendering), tenant.locale) ?? DEFAULT_LOCALE,
    timeZone: firstValid(canonicalTimeZone, target.timeZone, tenant.timeZone) ?? DEFAULT_TIME_ZONE,
    unsubscribeUrl: unsubscribeLink(rendering) ?? null,
  };
  const parts = config.templates.render(options.template, { tenant, event, record, steps, recipient });
  const subject = oneLine(parts.subject);
  if (!subject) throw new Error(`The template "${options.template}" gave an empty subject.`);

  const replyTo = given(options.replyTo, rendering);
  const answers = typeof options.to === "object" ? options.to.answers?.(record) : undefined;
  const message: Mail = {
    operationId,
    from: forHeader(from.address, from.name),
    to: forHeader(target.address, target.name),
    subject,
    text: parts.text,
    html: parts.html,
    headers: assembleHeaders({ rendering, answers, own: given(options.headers, rendering) }),
    attachments: [],
  };
  if (replyTo) {
    const { address, name } = toAddress(replyTo);
    message.replyTo = forHeader(address, name);
  }
  return { message, templateVersion: parts.version };
}

function given<Value>(option: Given<Value, Untyped, Untyped>, { record, event, tenant }: Subject): Value {
  return typeof option === "function" ? (option as (...args: unknown[]) => Value)(record, event, tenant) : option;
}

/** A record's odd locale or time zone must not cost its owner the mail. */
function firstValid(read: (text: string) => string | null, ...choices: (string | null | undefined)[]): string | null {
  for (const choice of choices) {
    const valid = choice && read(choice);
    if (valid) return valid;
  }
  return null;
}

function forHeader(address: string, name: string | undefined): Address {
  const line = name && oneLine(name);
  return line ? { address, name: line } : { address };
}

function senderOf({ from }: EmailOptions, tenant: Tenant): Address {
  if (from) return toAddress(typeof from === "function" ? from(tenant) : from);
  if (!tenant.from) throw new ConfigError('It sends mail, but no "from" is set.');
  return tenant.from;
}

function mailerOf(tenant: Tenant, name: string): Mailer {
  const mailer = own(tenant.mailers, name);
  if (!mailer) throw new ConfigError(`The tenant "${tenant.name}" has no mailer named "${name}".`);
  return mailer;
}
