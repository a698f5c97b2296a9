import { groupBy, obtain } from "../collections.js";
import { ConfigError, describeError } from "../config/error.js";
import { digest } from "../identity.js";
import { Engine, type FindShared } from "./engine.js";
import { PARTS, type Part, type TemplateFile } from "./files.js";
import { localeChain } from "./locale.js";
import type { RenderedTemplate } from "./templates.js";

/** A tenant's own text, and what is known of the templates under it. Each file replaces that part in every locale. */
export class Overlay {
  readonly files: readonly TemplateFile[];
  readonly limitMs: number;
  /** The templates that read one of the files, and have no mistake. */
  readonly checked = new Set<string>();
  /** Of the templates that have been rendered. */
  readonly versions = new Map<string, string>();

  constructor(files: readonly TemplateFile[], limitMs: number) {
    this.files = files;
    this.limitMs = limitMs;
  }

  find(name: string, part: Part | undefined): TemplateFile | undefined {
    return this.files.find((file) => file.name === name && file.part === part);
  }
}

const ENDINGS: Record<Part, RegExp> = {
  subject: /(\.subject)?(\.liquid)?$/,
  text: /(\.text)?(\.liquid)?$/,
  html: /(\.html)?(\.liquid)?$/,
};

/** The files of one folder, which all tenants share. Each is parsed when it is first needed and then kept. */
export class Library {
  readonly #folder: string;
  readonly #files: readonly TemplateFile[];
  readonly #named: Map<string, TemplateFile[]>;
  readonly #locales: Set<string>;
  readonly #engines = new Map<Part, Engine>();
  readonly #plain = new Overlay([], Infinity);
  readonly #reads = new Map<string, Set<string> | null>();

  constructor(folder: string, files: readonly TemplateFile[]) {
    this.#folder = folder;
    this.#files = files;
    this.#named = groupBy(files, (file) => file.name);
    this.#locales = new Set(["", ...files.map((file) => file.locale)]);
  }

  check(name: string, overlay = this.#plain): void {
    if (overlay.checked.has(name)) return;
    const affected = PARTS.filter((part) => {
      const reads = this.#namesRead(name, part);
      return !reads || overlay.files.some((file) => file.part === part && reads.has(file.name));
    });
    for (const part of affected) this.#checkPart(name, part, overlay);
    // Every locale falls back on these.
    const [subject, text, html] = PARTS.map((part) => this.#find(name, "", part, overlay));
    if (!subject) throw this.#missing(name, `${name}.subject.liquid`);
    if (!text && !html) throw this.#missing(name, `${name}.text.liquid or ${name}.html.liquid`);
    if (affected.length > 0) overlay.checked.add(name);
  }

  render(name: string, locale: string, variables: object, overlay = this.#plain): RenderedTemplate {
    const version = obtain(overlay.versions, name, () => {
      this.check(name, overlay);
      return this.#version(name, overlay);
    });
    const wanted = this.#locales.size === 1 ? "" : locale;
    const [subject, text, html] = PARTS.map((part) => {
      const file = this.#find(name, wanted, part, overlay);
      return (
        file && this.#engine(part).renderPart(file, this.#finder(wanted, part, overlay), variables, overlay.limitMs)
      );
    });
    return { subject: subject!, text, html, version };
  }

  /** The template, layouts and partials that checking the folder's own part looks for. Null when it has a mistake. */
  #namesRead(name: string, part: Part): Set<string> | null {
    return obtain(this.#reads, `${part}:${name}`, () => {
      const reads = new Set([name]);
      try {
        this.#checkPart(name, part, this.#plain, reads);
        return reads;
      } catch {
        // A tenant's text may replace the mistake, or supply what is missing.
        return null;
      }
    });
  }

  #checkPart(name: string, part: Part, overlay: Overlay, reads?: Set<string>): void {
    for (const locale of this.#locales) {
      const file = this.#find(name, locale, part, overlay);
      if (!file) continue;
      try {
        this.#engine(part).check(file, this.#finder(locale, part, overlay, reads));
      } catch (error) {
        throw new ConfigError(`The template ${file.path} has a mistake: ${describeError(error)}`);
      }
    }
  }

  #engine(part: Part): Engine {
    return obtain(this.#engines, part, () => new Engine(part));
  }

  #finder(locale: string, part: Part, overlay: Overlay, reads?: Set<string>): FindShared {
    return (name) => {
      const bare = name.replace(/^\.\//, "").replace(ENDINGS[part], "");
      reads?.add(bare);
      return this.#find(bare, locale, part, overlay) ?? this.#find(bare, locale, undefined, overlay);
    };
  }

  #find(name: string, locale: string, part: Part | undefined, overlay: Overlay): TemplateFile | undefined {
    const named = this.#named.get(name);
    return (
      overlay.find(name, part) ??
      localeChain(locale)
        .map((one) => named?.find((file) => file.part === part && file.locale === one))
        .find(Boolean)
    );
  }

  /** Covers every file but those of other templates, since any of the rest may be a layout or partial of this one. */
  #version(name: string, overlay: Overlay): string {
    const files = [...overlay.files, ...this.#files.filter((file) => !overlay.find(file.name, file.part))];
    const templates = new Set(files.filter((file) => file.part === "subject").map((file) => file.name));
    const covered = files.filter((file) => file.name === name || !templates.has(file.name));
    return digest(...covered.flatMap((file) => [file.path, file.text])).slice(0, 8);
  }

  #missing(name: string, file: string): ConfigError {
    return new ConfigError(`The template "${name}" is missing: there is no ${file} in ${this.#folder}.`);
  }
}
