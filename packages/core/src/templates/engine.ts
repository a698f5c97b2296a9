import { CaptureTag, Drop, Liquid, type Context, type Template } from "liquidjs";
import { obtain } from "../collections.js";
import { describeError } from "../config/error.js";
import type { Part, TemplateFile } from "./files.js";
import { date, money } from "./filters.js";

/** Characters and list items that one rendering may make: far more than any provider takes in a mail. */
const MEMORY_LIMIT = 50_000_000;

/** Gives the layout or partial of that name. */
export type FindShared = (name: string) => TemplateFile | undefined;

/** Liquid for one part of a mail, for every tenant and locale. It reads no file, and parses each one once. */
export class Engine extends Liquid {
  readonly #parsed = new WeakMap<TemplateFile, Template[]>();
  /** That of the call in progress. Calls are synchronous, so there is only one. */
  #find: FindShared | undefined;

  constructor(part: Part) {
    super({
      strictVariables: true,
      strictFilters: true,
      lenientIf: true,
      locale: "en-US",
      memoryLimit: MEMORY_LIMIT,
      outputEscape: part === "html" ? toHtml : toText,
    });
    this.registerFilter("money", money);
    this.registerFilter("date", date);
    if (part === "html") this.#keepEscaping();
  }

  /** Walks into layouts and partials, so that a missing or broken one shows now and not at the first mail. */
  check(file: TemplateFile, find: FindShared): void {
    this.#find = find;
    this.analyzeSync(this.#parse(file));
  }

  renderPart(file: TemplateFile, find: FindShared, globals: object, limitMs: number): string {
    this.#find = find;
    try {
      return this.renderSync(this.#parse(file), NO_SCOPE, { globals, renderLimit: limitMs });
    } catch (error) {
      throw new Error(`The template ${file.path} cannot be rendered: ${describeError(error)}`, { cause: error });
    }
  }

  // eslint-disable-next-line require-yield -- Liquid's own signature
  override *_parsePartialFile(name: string): Generator<unknown, Template[], string | Template[]> {
    const file = this.#find?.(name);
    if (!file) throw new Error(`there is no layout or partial "${name}"`);
    return this.#parse(file);
  }

  override _parseLayoutFile(name: string): Generator<unknown, Template[], string | Template[]> {
    return this._parsePartialFile(name);
  }

  #parse(file: TemplateFile): Template[] {
    return obtain(this.#parsed, file, () => this.parse(file.text, file.path));
  }

  /** Nothing turns escaping off, and nothing is escaped twice. */
  #keepEscaping(): void {
    this.unregisterFilter("raw");
    for (const name of ["escape", "escape_once", "xml_escape"]) {
      this.registerFilter(name, (value: unknown) => new Markup(toHtml(value)));
    }
    this.registerFilter("newline_to_br", (value: unknown) => new Markup(toHtml(value).replace(/\r?\n/g, "<br>\n")));
    this.registerTag("capture", CaptureMarkup);
  }
}

const NO_SCOPE = Object.freeze(Object.create(null));

/** HTML whose values are escaped already. Any filter turns it back into plain text. */
class Markup extends Drop {
  readonly #html: string;

  constructor(html: string) {
    super();
    this.#html = html;
  }

  override valueOf(): string {
    return this.#html;
  }
}

class CaptureMarkup extends CaptureTag {
  override *render(context: Context): Generator<unknown, void, string> {
    const html = yield this.liquid.renderer.renderTemplates(this.templates, context);
    Object.assign(context.bottom(), { [this.variable]: new Markup(html) });
  }
}

function toText(value: unknown): string {
  if (typeof value === "string") return value;
  if (typeof value !== "object") return String(value ?? "");
  if (value === null) return "";
  if (value instanceof Drop) return toText(value.valueOf() === value ? null : value.valueOf());
  if (Array.isArray(value)) return value.map(toText).join("");
  const text = "toISOString" in value ? (value as Date).toISOString() : String(value);
  if (text === "[object Object]") throw new Error("an object cannot be printed, so name one of its fields");
  return text;
}

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&#34;", "'": "&#39;" };

function toHtml(value: unknown): string {
  if (value instanceof Markup) return value.valueOf();
  const text = toText(value);
  return /[&<>"']/.test(text) ? text.replace(/[&<>"']/g, (found) => ENTITIES[found] ?? found) : text;
}
