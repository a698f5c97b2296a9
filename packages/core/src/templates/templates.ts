import { digest } from "../identity.js";
import type { Event, Untyped } from "../rules/rule.js";
import type { Tenant } from "../tenant.js";
import { overrideFiles, readTemplateFiles } from "./files.js";
import { Library, Overlay } from "./library.js";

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
  const library = new Library(folder, readTemplateFiles(folder));
  const overlayOf = overlays();
  return {
    folder,
    check: (name, overrides) => library.check(name, overlayOf(overrides)),
    render: (name, input) =>
      library.render(name, input.recipient.locale, variables(input), overlayOf(input.tenant.templates)),
  };
}

/** One overlay for each text, kept while a tenant has it: a tenant function gives the same text in new objects. */
function overlays(): (overrides: Tenant["templates"]) => Overlay | undefined {
  const byObject = new WeakMap<object, Overlay>();
  const byText = new Map<string, WeakRef<Overlay>>();
  const unused = new FinalizationRegistry<string>((key) => {
    if (!byText.get(key)?.deref()) byText.delete(key);
  });

  return (overrides) => {
    if (!overrides) return undefined;
    const known = byObject.get(overrides);
    if (known) return known;
    const files = overrideFiles(overrides);
    const key = digest(...files.flatMap((file) => [file.path, file.text]));
    let overlay = byText.get(key)?.deref();
    if (!overlay) {
      overlay = new Overlay(files, TENANT_LIMIT_MS);
      byText.set(key, new WeakRef(overlay));
      unused.register(overlay, key);
    }
    byObject.set(overrides, overlay);
    return overlay;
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
