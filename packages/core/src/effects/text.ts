const LONGEST_READ = 1000;

/** Text for a header or a log: whatever could start a new line becomes a space. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029]+/gu, " ").trim();
}

/** A provider's words as part of a reason, which is logged and outlives erasure: short, and with no address. */
export function quotable(text: string): string {
  return oneLine(withoutAddresses(text).slice(0, 300));
}

/** The start of a provider's reply, without the addresses that it quotes. */
export function withoutAddresses(text: string): string {
  // A quoted local part may hold spaces. What the cut leaves of a word may be half an address.
  const start = text.length > LONGEST_READ ? text.slice(0, LONGEST_READ).replace(/\S+$/, "") : text;
  return start.replace(/(?:[^\s"]*"[^"]{1,64}"(?=@)|\S*)@\S*/g, "[address]");
}
