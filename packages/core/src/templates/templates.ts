import type { Event, Untyped } from "../rules/rule.js";
import type { Tenant } from "../tenant.js";
import { readTemplateFiles, withOverrides } from "./files.js";
import { Library } from "./library.js";

/** The Liquid text of one template. */
export interface TemplateParts {
  subject: string;
  text?: string;
  html?: string;
}

export interface RenderedTemplate extends TemplateParts {
  /** A digest of the template's text, and of the layouts and partials beside it. */
  version: string;
}

export interface TemplateInput {
  tenant: Tenant;
  event: Event;
  record: Untyped;
  steps: Record<string, Untyped>;
  recipient: { id: string; address: string; name: string | null; locale: string; timeZone: string };
}

/** The templates of one folder. */
export interface Templates {
  readonly folder: string;
  /** Throws a ConfigError when the template is missing or cannot be parsed. */
  check(name: string, overrides?: Tenant["templates"]): void;
  /** Throws with the file and line when, for example, a variable is undefined. */
  render(name: string, input: TemplateInput): RenderedTemplate;
}

/** Reads the folder once. A folder that does not exist holds no templates. */
export function openTemplates(folder: string): Templates {
  const files = readTemplateFiles(folder);
  const common = new Library(folder, files);
  const overridden = new WeakMap<object, Library>();

  function libraryFor(overrides: Tenant["templates"]): Library {
    if (!overrides) return common;
    const library = overridden.get(overrides) ?? new Library(folder, withOverrides(files, overrides), TENANT_LIMIT_MS);
    overridden.set(overrides, library);
    return library;
  }

  return {
    folder,
    check: (name, overrides) => libraryFor(overrides).check(name),
    render: (name, input) => libraryFor(input.tenant.templates).render(name, input.recipient.locale, variables(input)),
  };
}

/** A tenant may write its own templates, and rendering blocks everyone else's mail. */
const TENANT_LIMIT_MS = 2000;

function variables({ tenant, event, record, steps, recipient }: TemplateInput): object {
  return {
    record,
    steps,
    recipient,
    tenant: { name: tenant.name, ...tenant.variables },
    // Liquid calls a function when it reads it, so the payload is parsed only for a template that asks.
    event: () => ({
      id: event.id,
      source: event.source,
      type: event.type,
      resource: event.resource,
      time: event.time,
      late: event.late,
      payload: (): unknown => event.payload,
      data: (): unknown => event.data,
    }),
  };
}
