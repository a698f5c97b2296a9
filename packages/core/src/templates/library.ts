import { ConfigError, describeError } from "../config/error.js";
import { digest } from "../identity.js";
import { Engine } from "./engine.js";
import { PARTS, type Part, type TemplateFile } from "./files.js";
import { localeChain } from "./locale.js";
import type { RenderedTemplate } from "./templates.js";

type Render = (variables: object) => string;

interface Prepared {
  subject: Render;
  text: Render | undefined;
  html: Render | undefined;
  version: string;
}

/** One set of template files, each parsed when it is first needed and then kept. */
export class Library {
  readonly #folder: string;
  readonly #files: readonly TemplateFile[];
  readonly #limitMs: number;
  readonly #locales: Set<string>;
  readonly #engines = new Map<string, Engine>();
  readonly #prepared = new Map<string, Prepared>();

  constructor(folder: string, files: readonly TemplateFile[], limitMs = Infinity) {
    this.#folder = folder;
    this.#files = files;
    this.#limitMs = limitMs;
    this.#locales = new Set(["", ...files.map((file) => file.locale)]);
  }

  check(name: string): void {
    for (const locale of this.#locales) this.#prepare(name, locale);
  }

  render(name: string, locale: string, variables: object): RenderedTemplate {
    const nearest = this.#locales.size === 1 ? "" : localeChain(locale).find((one) => this.#locales.has(one));
    const { subject, text, html, version } = this.#prepare(name, nearest ?? "");
    return { subject: subject(variables), text: text?.(variables), html: html?.(variables), version };
  }

  #prepare(name: string, locale: string): Prepared {
    const key = `${locale}:${name}`;
    const known = this.#prepared.get(key);
    if (known) return known;

    const [subject, text, html] = PARTS.map((part) => this.#compile(name, locale, part));
    if (!subject) throw this.#missing(name, `${name}.subject.liquid`);
    if (!text && !html) throw this.#missing(name, `${name}.text.liquid or ${name}.html.liquid`);
    const prepared = { subject, text, html, version: this.#version(name) };
    this.#prepared.set(key, prepared);
    return prepared;
  }

  #compile(name: string, locale: string, part: Part): Render | undefined {
    const file = this.#find(name, locale, part);
    if (!file) return undefined;
    try {
      return this.#engine(locale, part).compile(file);
    } catch (error) {
      throw new ConfigError(`The template ${file.path} has a mistake: ${describeError(error)}`);
    }
  }

  #engine(locale: string, part: Part): Engine {
    const key = `${locale}:${part}`;
    const findShared = (name: string): TemplateFile | undefined => {
      const bare = name.replace(/^\.\//, "").replace(new RegExp(`(\\.${part})?(\\.liquid)?$`), "");
      return this.#find(bare, locale, part) ?? this.#find(bare, locale, undefined);
    };
    const engine = this.#engines.get(key) ?? new Engine(part, findShared, this.#limitMs);
    this.#engines.set(key, engine);
    return engine;
  }

  #find(name: string, locale: string, part: Part | undefined): TemplateFile | undefined {
    const named = this.#files.filter((file) => file.name === name && file.part === part);
    return localeChain(locale)
      .map((one) => named.find((file) => file.locale === one))
      .find(Boolean);
  }

  /** Covers every file but those of other templates, since any of the rest may be a layout or partial of this one. */
  #version(name: string): string {
    const templates = new Set(this.#files.filter((file) => file.part === "subject").map((file) => file.name));
    const covered = this.#files.filter((file) => file.name === name || !templates.has(file.name));
    return digest(...covered.flatMap((file) => [file.path, file.text])).slice(0, 8);
  }

  #missing(name: string, file: string): ConfigError {
    return new ConfigError(`The template "${name}" is missing: there is no ${file} in ${this.#folder}.`);
  }
}
