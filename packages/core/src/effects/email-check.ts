import type { Config } from "../config/config.js";
import { ConfigError, describeError } from "../config/error.js";
import { checkNames } from "../config/shape.js";
import type { Rule } from "../rules/rule.js";
import { STEP_OPTIONS } from "../rules/step.js";
import type { EmailOptions } from "./email.js";
import { checkHeaderName } from "./headers.js";
import { toAddress } from "./recipients.js";

const OPTIONS: (keyof EmailOptions)[] = [
  ...STEP_OPTIONS,
  "to",
  "template",
  "mailer",
  "from",
  "replyTo",
  "headers",
  "attachments",
  "locale",
];

/** Finds the mistakes in an email step that show without an event. */
export function checkEmail(options: EmailOptions, config: Config, rule: Rule): void {
  try {
    checkNames("An email", OPTIONS, options);
    checkRecipient(options, rule);
    checkFixedValues(options);
    checkTemplate(options, config);
  } catch (error) {
    throw new ConfigError(`In the rule "${rule.name}": ${describeError(error)}`);
  }
}

function checkRecipient({ to }: EmailOptions, rule: Rule): void {
  const optIn = "say so with `to: addressFromEvent(…)` or `to: replyToSender()`";
  if (!to) throw new Error("An email needs `to`.");
  if (typeof to === "function") {
    if (!rule.record)
      throw new Error(`\`to\` reads the record, and there is none. To mail an event's address, ${optIn}.`);
    if (rule.record.loader.untrusted)
      throw new Error(`Strangers write this record. To mail an address in it, ${optIn}.`);
  } else if (typeof to === "object") {
    if (typeof to.address !== "function") throw new Error("A fixed `to` is one address, written as text.");
    if (to.answers && !rule.record) throw new Error("`replyToSender()` needs the inbound mail as the rule's record.");
    if (!Number.isInteger(to.cap.count) || to.cap.count < 1) throw new Error("A cap's count is a whole number from 1.");
  }
}

function checkFixedValues({ to, from, replyTo, headers }: EmailOptions): void {
  for (const [option, value] of Object.entries({ to: typeof to === "string" ? to : undefined, from, replyTo })) {
    try {
      if (value && typeof value !== "function") toAddress(value);
    } catch (error) {
      throw new Error(`\`${option}\`: ${describeError(error)}`, { cause: error });
    }
  }
  if (typeof headers === "object") Object.keys(headers).forEach(checkHeaderName);
}

function checkTemplate({ template }: EmailOptions, { templates, tenants }: Config): void {
  if (typeof template !== "string") throw new Error("An email needs `template`.");
  // A template needs no files when every tenant brings its own text.
  const own = typeof tenants === "function" ? [] : Object.values(tenants).map((tenant) => tenant?.templates);
  for (const overrides of new Set(own.length ? own : [undefined])) templates.check(template, overrides);
}
