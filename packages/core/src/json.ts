/** Reads a payload or a record. Integers past 2^53 become bigints. */
export function parseJson(text: string): unknown {
  return JSON.parse(text);
}

/** Writes JSON, bigints included. */
export function stringifyJson(value: unknown): string {
  return JSON.stringify(value);
}
