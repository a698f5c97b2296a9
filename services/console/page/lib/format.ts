const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact" });

export const number = (value: number): string => whole.format(value);
export const compact = (value: number): string => short.format(value);
export const count = (value: number, noun: string, nouns = `${noun}s`): string =>
  `${number(value)} ${value === 1 ? noun : nouns}`;

/** Makes a name of the API, such as `already-sent` or `wouldSend`, read as words. */
export const words = (name: string): string =>
  capital(name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`).replace(/[-_.]/g, " "));
export const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 10_000) return `${Number((ms / 1000).toFixed(1))} s`;
  if (ms < 90_000) return `${Math.round(ms / 1000)} s`;
  if (ms < 90 * 60_000) return `${Math.round(ms / 60_000)} min`;
  if (ms < 48 * 3_600_000) return `${Math.round(ms / 3_600_000)} h`;
  return `${Math.round(ms / 86_400_000)} days`;
}

export function relative(time: string, now: number): string {
  const ms = Math.round((Date.parse(time) - now) / 1000) * 1000;
  if (Math.abs(ms) < 2000) return "just now";
  return ms < 0 ? `${duration(-ms)} ago` : `in ${duration(ms)}`;
}

export const utc = (time: string | number): string =>
  new Date(time).toISOString().replace("T", " ").replace("Z", " UTC");

/** What a suppression's category stops. */
export const mailOf = (category: string): string => `${category === "*" ? "optional" : category || "all"} mail`;
