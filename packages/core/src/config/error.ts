/** A mistake that the person who runs Oncepost can mend. The CLI prints its message alone, with no stack. */
export class ConfigError extends Error {
  override readonly name = "ConfigError";
}

/** The words for anything thrown, with its cause's code where the message alone says little. */
export function describeError(error: unknown): string {
  const { message, code, cause } = Object(error) as { message?: string; code?: string; cause?: { code?: string } };
  const text = message || code || String(error);
  return cause?.code && !text.includes(cause.code) ? `${text} (${cause.code})` : text;
}
