import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, sep } from "node:path";
import { ConfigError, describeError } from "../config/error.js";
import { canonicalLocale } from "./locale.js";
import type { TemplateParts } from "./templates.js";

export const PARTS = ["subject", "text", "html"] as const;
export type Part = (typeof PARTS)[number];

/** `NAME[.LOCALE][.PART].liquid`. A layout or partial with no part serves all three. */
export interface TemplateFile {
  path: string;
  name: string;
  /** In lower case. Empty for the file that serves every locale. */
  locale: string;
  part: Part | undefined;
  text: string;
}

const FILE_NAME = /^(.+?)(?:\.([a-z]{2,3}(?:[-_][a-z\d]{2,8})*))??(?:\.(subject|text|html))?\.liquid$/i;
const HIDDEN = /(?:^|\/)\./;

export function readTemplateFiles(folder: string): TemplateFile[] {
  if (!existsSync(folder)) return [];
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" }).map((path) => path.replaceAll(sep, "/"));
  return paths.sort().flatMap((path) => {
    const [, stem, suffix = "", part] = FILE_NAME.exec(path) ?? [];
    if (!stem || HIDDEN.test(path)) return [];
    // The end of `invoice.due` looks like a locale, and is none.
    const [name, locale] = !suffix || canonicalLocale(suffix) ? [stem, suffix] : [`${stem}.${suffix}`, ""];
    return {
      path,
      name,
      locale: locale.toLowerCase().replaceAll("_", "-"),
      part: PARTS.find((known) => known === part?.toLowerCase()),
      text: readText(join(folder, path)),
    };
  });
}

export function overrideFiles(overrides: Record<string, Partial<TemplateParts>>): TemplateFile[] {
  return Object.entries(overrides).flatMap(([name, parts]) =>
    PARTS.flatMap((part) => {
      const text = parts[part];
      return text == null ? [] : { path: `the tenant's ${name}.${part}`, name, locale: "", part, text };
    }),
  );
}

function readText(path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)).replace(/\r\n?/g, "\n");
  } catch (error) {
    throw new ConfigError(`The template ${path} cannot be read as UTF-8 text: ${describeError(error)}`);
  }
}
