import { readFileSync, writeFileSync } from "node:fs";
import type { Config } from "@oncepost/core/config/config";
import { ConfigError, describeError } from "@oncepost/core/config/error";
import type { Address } from "@oncepost/core/effects/mail";
import { isObject, parseJson, stringifyJson } from "@oncepost/core/json";
import { RecordReader } from "@oncepost/core/rules/reader";
import type { Rule } from "@oncepost/core/rules/rule";
import { readerOf, Rehearsal, type Rehearsed, type Scene } from "@oncepost/core/testing/rehearsal";
import { loadConfig } from "./load-config.js";

export interface PreviewOptions {
  event?: string;
  record?: string;
  results?: string;
  tenant?: string;
  source?: string;
  type?: string;
  html?: string;
  json?: boolean;
}

/** Gives what to print. Throws the reason when there is nothing to show. */
export async function preview(name: string, options: PreviewOptions): Promise<string> {
  const config = await loadConfig();
  const rule = findRule(config, name);
  const scene = sceneOf(config, rule, options);
  const record = options.record === undefined ? undefined : readJsonFile(options.record);

  // A record that is given stands for whichever the event names, and a sample event may name none.
  const named = record !== undefined && rule.record ? { record: { ...rule.record, id: () => "given" } } : undefined;
  const rehearsal = new Rehearsal({ ...config, rules: [{ ...rule, ...named, shadow: false }] });
  const shown = await rehearsal.play(scene, record === undefined ? new RecordReader() : readerOf(() => record));
  if (shown.mail.length + shown.calls.length === 0) throw nothingToShow(rule, shown, record !== undefined);

  if (options.html) writeHtml(options.html, shown);
  return options.json ? stringifyJson(shown) : printable(describe(shown, !options.html));
}

function findRule({ rules }: Config, name: string): Rule {
  const rule = rules.find((one) => one.name === name);
  if (rule) return rule;
  throw new ConfigError(`There is no rule "${name}". The config has: ${rules.map((one) => one.name).join(", ")}.`);
}

function sceneOf({ tenants }: Config, rule: Rule, options: PreviewOptions): Scene {
  const source = options.source ?? Object.keys(rule.on)[0] ?? "";
  const payload = options.event === undefined ? undefined : readJsonFile(options.event);
  const results = options.results === undefined ? {} : readJson("--results", () => options.results ?? "");
  if (!isObject(results)) throw new ConfigError('--results must be an object, such as {"ticket": {"id": "T-1"}}.');
  return {
    source,
    payload,
    results,
    tenant: options.tenant ?? (typeof tenants === "function" ? undefined : Object.keys(tenants)[0]),
    type: options.type ?? (payload === undefined ? rule.on[source]?.[0]?.replace(/\*$/, "sample") : undefined),
  };
}

function readJsonFile(path: string): unknown {
  return readJson(path, () => new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)));
}

function readJson(what: string, read: () => string): unknown {
  try {
    return parseJson(read());
  } catch (error) {
    throw new ConfigError(`Cannot read ${what} as UTF-8 JSON: ${describeError(error)}`);
  }
}

function nothingToShow(rule: Rule, { decisions, withheld }: Rehearsed, recordGiven: boolean): ConfigError {
  const reason = (withheld[0] ?? decisions[0])?.reason ?? "it does not listen to this event";
  const hint = /\brecord\b/.test(reason) && !recordGiven ? " Pass --record, or an --event that names one." : "";
  return new ConfigError(`The rule "${rule.name}" would send nothing now: ${reason}.${hint}`);
}

function writeHtml(path: string, { mail }: Rehearsed): void {
  const html = mail.find((one) => one.html !== undefined)?.html;
  if (html === undefined) throw new ConfigError("This rule's mail has no HTML body.");
  try {
    // The mark tells a browser the encoding, as the mail's own headers would.
    writeFileSync(path, `\ufeff${html}`);
  } catch (error) {
    throw new ConfigError(`Cannot write ${path}: ${describeError(error)}`);
  }
}

function describe({ calls, mail, withheld }: Rehearsed, withHtml: boolean): string {
  return [
    ...calls.map((call) => `${heading(call)}\n${call.method} ${call.url}\n${stringifyJson(call.body) ?? ""}`),
    ...mail.map((one) => describeMail(one, withHtml)),
    ...withheld.map((one) => `${heading(one)}\nSkipped: ${one.reason}`),
  ].join("\n\n");
}

function describeMail(mail: Rehearsed["mail"][number], withHtml: boolean): string {
  const party = (one: Address | undefined): string | undefined =>
    one?.name ? `${one.name} <${one.address}>` : one?.address;
  const fields = { From: party(mail.from), To: party(mail.to), "Reply-To": party(mail.replyTo), Subject: mail.subject };
  const head = [
    heading(mail),
    ...Object.entries({ ...fields, ...mail.headers }).flatMap(([name, value]) => (value ? `${name}: ${value}` : [])),
    ...mail.attachments.map(({ filename, contentType }) => `Attachment: ${filename} (${contentType})`),
  ];
  const html = withHtml && mail.html && `── HTML\n${mail.html.trim()}`;
  return [head.join("\n"), mail.text?.trim(), html].filter(Boolean).join("\n\n");
}

function heading({ step, dueAt }: { step: string; dueAt: Date | undefined }): string {
  return `── ${step}${dueAt ? `, due ${dueAt.toISOString()}` : ""}`;
}

/** A record's text must not drive the terminal. */
function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, "");
}
