export const DEFAULT_LOCALE = "en-US";
export const DEFAULT_TIME_ZONE = "UTC";

/** Remembers what `make` gives. Keys come from records, so the memory starts afresh when it grows large. */
export function remembering<Value>(make: (key: string) => Value): (key: string) => Value {
  const known = new Map<string, Value>();
  return (key) => {
    const value = known.get(key);
    if (value !== undefined) return value;
    if (known.size >= 2000) known.clear();
    const made = make(key);
    known.set(key, made);
    return made;
  };
}

/** `pt_br` gives `pt-BR`. Null for text that names no locale. */
export const canonicalLocale = remembering((text): string | null => {
  try {
    return Intl.DateTimeFormat.supportedLocalesOf(text.trim().replaceAll("_", "-"))[0] ?? null;
  } catch {
    return null;
  }
});

/** Null for text that names no time zone. */
export const canonicalTimeZone = remembering((text): string | null => {
  try {
    return new Intl.DateTimeFormat(DEFAULT_LOCALE, { timeZone: text.trim() }).resolvedOptions().timeZone;
  } catch {
    return null;
  }
});

/** `pt-BR` gives `pt-br`, `pt` and the empty locale that serves everyone. */
export const localeChain = remembering((locale): readonly string[] => {
  const tags = locale ? locale.toLowerCase().split("-") : [];
  return [...tags.map((_, dropped) => tags.slice(0, tags.length - dropped).join("-")), ""];
});
