import { filters, toValue, type FilterImplOptions } from "liquidjs";
import { remembering } from "./locale.js";
import type { TemplateInput } from "./templates.js";

type Handler = Extract<FilterImplOptions, (...args: never[]) => unknown>;
type Filter = ThisParameterType<Handler>;

/** Stripe's minor units, which differ from ISO 4217's: it counts ISK and UGX in hundredths, and MGA whole. */
const WHOLE = new Set("BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF".split(" "));
const THOUSANDTHS = new Set("BHD JOD KWD OMR TND".split(" "));

const moneyFormat = remembering((key) => {
  const [locale, code = ""] = key.split(" ");
  const currency = code.toUpperCase();
  const digits = WHOLE.has(currency) ? 0 : THOUSANDTHS.has(currency) ? 3 : 2;
  const usual = new Intl.NumberFormat(locale, { style: "currency", currency });
  // Where custom shows fewer digits than the amount has, they are shown all the same: a receipt never rounds.
  const exact = new Intl.NumberFormat(locale, { style: "currency", currency, minimumFractionDigits: digits });
  return { digits, usual, exact, unit: 10 ** digits };
});

/** `{{ 1250 | money: "usd" }}` gives `$12.50`, in the recipient's locale. */
export function money(this: Filter, value: unknown, currency: unknown): string {
  const amount: unknown = toValue(value);
  if (typeof currency !== "string" || !/^[a-z]{3}$/i.test(currency)) {
    throw new Error('money needs a three-letter currency, as in `money: "usd"`');
  }
  const { digits, usual, exact, unit } = moneyFormat(`${recipientOf(this).locale} ${currency}`);
  if (typeof amount === "number" && Number.isInteger(amount) && Math.abs(amount) < 1e15) {
    return (amount % unit === 0 ? usual : exact).format(amount / unit);
  }
  if (!/^-?\d+$/.test(String(amount))) throw new Error("money needs a whole number of minor units");
  // As text, a large amount keeps every digit.
  const decimal = `${String(amount)}E-${digits}` as Intl.StringNumericLiteral;
  return (BigInt(String(amount)) % BigInt(unit) === 0n ? usual : exact).format(decimal);
}

const STYLES = ["short", "medium", "long", "full"] as const;
const ISO_DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d(?::?\d\d)?)?)?$/i;

const dateFormat = remembering((key) => {
  const [locale, timeZone, ...styles] = key.split(" ");
  const [dateStyle, timeStyle] = styles.map((style) => STYLES.find((known) => known === style));
  return new Intl.DateTimeFormat(locale, { timeZone, dateStyle, timeStyle });
});

/** `{{ event.time | date: "long", "short" }}` gives the date and time in the recipient's locale and time zone. */
export function date(this: Filter, value: unknown, dateStyle: unknown = "long", timeStyle: unknown = "none"): string {
  const { time, zoned } = readDate(toValue(value));
  const { locale, timeZone } = recipientOf(this);
  const zone = zoned ? timeZone : "UTC";
  if (typeof dateStyle === "string" && dateStyle.includes("%")) {
    return (filters.date as Handler).call(this, time, dateStyle, zone);
  }
  if (![dateStyle, timeStyle].every((style) => style === "none" || STYLES.some((known) => known === style))) {
    throw new Error(`date takes "${STYLES.join('", "')}", "none" or a % pattern`);
  }
  return dateFormat(`${locale} ${zone} ${String(dateStyle)} ${String(timeStyle)}`).format(time);
}

/** A calendar day or wall-clock time is not `zoned`: it reads the same everywhere. */
function readDate(value: unknown): { time: Date; zoned: boolean } {
  const [, day, clock = "00:00", offset] = (typeof value === "string" && ISO_DATE.exec(value)) || [];
  let time = new Date(NaN);
  if (day) time = new Date(`${day}T${clock}${offset?.length === 3 ? `${offset}:00` : (offset ?? "Z")}`);
  else if (value === "now" || value === "today") time = new Date();
  else if (typeof value === "object" && value !== null) time = new Date(Number(value));
  // Ten digits of seconds reach the year 2286, so a longer number counts milliseconds.
  else if (/^-?\d+(\.\d+)?$/.test(String(value))) time = new Date(Number(value) * (Number(value) < 1e11 ? 1000 : 1));
  if (Number.isNaN(time.getTime())) throw new Error("date needs a Date, an ISO 8601 text or a Unix time");
  return { time, zoned: !day || offset !== undefined };
}

function recipientOf(filter: Filter): TemplateInput["recipient"] {
  return (filter.context.globals as Pick<TemplateInput, "recipient">).recipient;
}
