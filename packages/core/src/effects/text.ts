/** Text for a header or a log: whatever could start a new line becomes a space. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029]+/gu, " ").trim();
}

/** A provider's words as part of a reason, which is logged and outlives erasure: short, and with no address. */
export function quotable(text: string): string {
  return oneLine(text.slice(0, 300)).replace(/\S*@\S*/g, "[address]");
}
