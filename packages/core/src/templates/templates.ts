/** The Liquid text of one template. */
export interface TemplateParts {
  subject: string;
  text?: string;
  html?: string;
}

/** The templates of one folder. */
export interface Templates {
  readonly folder: string;
}

export function openTemplates(folder: string): Templates {
  return { folder };
}
