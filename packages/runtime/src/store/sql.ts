/** A statement, or part of one, with its values kept apart from its text. */
export class Sql {
  readonly strings: readonly string[];
  readonly values: readonly unknown[];

  constructor(strings: readonly string[], values: readonly unknown[]) {
    this.strings = strings;
    this.values = values;
  }

  /** The text with numbered placeholders. Each value is added to `bound`. */
  spell(bound: unknown[]): string {
    let text = this.strings[0]!;
    this.values.forEach((value, index) => {
      text += value instanceof Sql ? value.spell(bound) : `$${bound.push(bindable(value))}`;
      text += this.strings[index + 1]!;
    });
    return text;
  }
}

/** Every `${value}` is bound as a parameter, unless it is itself SQL. */
export function sql(strings: TemplateStringsArray, ...values: unknown[]): Sql {
  return new Sql(strings, values);
}

export function join(parts: readonly Sql[], separator: ", " | " and " | " or " | " union all "): Sql {
  return new Sql(["", ...parts.map((_, index) => (index < parts.length - 1 ? separator : ""))], parts);
}

/** Postgres refuses NUL in text. Identities are digests of the exact text, so this changes only what is shown. */
export function withoutNul(text: string): string {
  return text.includes("\0") ? text.replaceAll("\0", "\uFFFD") : text;
}

function bindable(value: unknown): unknown {
  if (typeof value === "string") return withoutNul(value);
  return Array.isArray(value) ? value.map(bindable) : value;
}

/** A value as jsonb, which refuses NUL and lone surrogates. */
export function jsonb(value: unknown): Sql {
  const clean = (_key: string, one: unknown): unknown =>
    typeof one === "string" ? one.replace(/[\0\p{Surrogate}]/gu, "\uFFFD") : one;
  return sql`${JSON.stringify(value, clean)}::jsonb`;
}
