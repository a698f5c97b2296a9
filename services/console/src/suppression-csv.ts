import { describeError } from "@oncepost/core/config/error";
import { parseAddress } from "@oncepost/core/effects/address";
import type { Suppressed } from "@oncepost/runtime/store/suppression-list";
import Papa from "papaparse";
import { Refusal } from "./handler.js";

const DELIMITERS = [",", ";", "\t", "|"];
/** Enough rows to tell the delimiter, the heading and the address column. */
const SAMPLE_ROWS = 200;
const ADDRESS_HEADING = /^(e?mail(address)?(es)?|emails|address|recipient(e?mail|address)?|to)$/;
/** Columns in which a provider says why an address is listed. */
const STATUS_HEADING = /^(suppression|subscription|email|member)?(cause|reason|type|status|origin)$/;
/** Our own column, with a name that no other export has. */
const STOPS = "stops";
const SCOPES = new Map([
  ["", "all mail"],
  ["*", "optional mail"],
]);

export interface SuppressionFile {
  rows: { address: string; category: string }[];
  /** Rows of a contact list that say that the person is subscribed. */
  subscribed: number;
  /** `row` counts as a spreadsheet does. */
  faults: { row: number; cause: string }[];
}

/** Reads a list of addresses as providers and spreadsheets export it. Throws a Refusal rather than guess the column. */
export function readSuppressions(csv: string, column?: string): SuppressionFile {
  const table = parse(csv);
  const headingAt = findHeading(table.slice(0, SAMPLE_ROWS));
  const headings = table[headingAt] ?? [];
  const at = addressColumn(headings, table.slice(headingAt + 1, headingAt + 1 + SAMPLE_ROWS), column);
  const categoryOf = categoryReader(headings.map(word));

  const file: SuppressionFile = { rows: [], subscribed: 0, faults: [] };
  table.forEach((cells, index) => {
    const repeatsHeading = headings.length > 0 && cells[at] === headings[at];
    if (index <= headingAt || repeatsHeading || cells.every((cell) => cell.trim() === "")) return;
    try {
      const [address, category] = [readAddress(cells[at] ?? ""), categoryOf(cells)];
      if (category === undefined) file.subscribed++;
      else file.rows.push({ address, category });
    } catch (error) {
      file.faults.push({ row: index + 1, cause: describeError(error) });
    }
  });
  return file;
}

/** A cell that a spreadsheet would run as a formula gets a leading apostrophe, which `readSuppressions` takes off. */
export function writeSuppressions(items: readonly Suppressed[], withHeading: boolean): string {
  const rows = items.map(({ address, category, cause, since }) => [
    address,
    SCOPES.get(category) ?? category,
    cause,
    since.toISOString(),
  ]);
  if (withHeading) rows.unshift(["address", STOPS, "cause", "since"]);
  return rows.length > 0 ? `${Papa.unparse(rows, { escapeFormulae: /^['=+\-@\t\r]/ })}\r\n` : "";
}

function parse(csv: string): string[][] {
  if (csv.includes("\0")) throw new Refusal(400, 'The file is not UTF-8 text. Save it as "CSV UTF-8".');
  const text = csv.replace(/\r\n?/g, "\n");
  // A title above the table misleads a guess by the rows' lengths, so the delimiter is the one that frees most addresses.
  const [best] = DELIMITERS.map((delimiter) => {
    const cells = Papa.parse<string[]>(text, { delimiter, preview: SAMPLE_ROWS }).data.flat();
    return { delimiter, addresses: cells.filter(isAddress).length, cells: cells.length };
  }).sort((a, b) => b.addresses - a.addresses || b.cells - a.cells);
  const { data, errors } = Papa.parse<string[]>(text, { delimiter: best!.delimiter });
  // It would swallow the rows after it.
  const broken = errors.find(({ row = 0 }) => data[row]?.some((cell) => /\n.*@/s.test(cell)));
  if (broken) throw new Refusal(400, `Row ${(broken.row ?? 0) + 1} has a quote that is not closed.`);
  return data;
}

/** The row that names the address column, or else the last one before the first address. -1 when there is none. */
function findHeading(rows: readonly string[][]): number {
  const first = rows.findIndex((cells) => cells.some(isAddress));
  const named = rows.findIndex(
    (cells) => cells.some((cell) => ADDRESS_HEADING.test(word(cell))) && !cells.some(isAddress),
  );
  const addressesAbove = rows.slice(0, Math.max(named, 0)).filter((cells) => cells.some(isAddress)).length;
  if (named >= 0 && addressesAbove <= 1) return named;
  const above = rows.slice(0, Math.max(first, 0));
  return above.findLastIndex((cells) => cells.some((cell) => cell.trim()) && !cells.join().includes("@"));
}

function addressColumn(headings: readonly string[], rows: readonly string[][], asked: string | undefined): number {
  const holding = [...new Set(rows.flatMap((cells) => cells.flatMap((cell, at) => (isAddress(cell) ? at : []))))];
  const named = headings.flatMap((heading, at) => (ADDRESS_HEADING.test(word(heading)) ? at : []));
  const choices = holding.map((at) => (headings[at]?.trim() ? `"${headings[at].trim()}"` : at + 1)).join(", ");
  if (holding.length === 0) {
    if (named[0] !== undefined) return named[0];
    throw new Refusal(400, "No column of the file holds email addresses.");
  }
  if (asked !== undefined) {
    const chosen = holding.find((at) => String(at + 1) === asked || word(headings[at] ?? "") === word(asked));
    if (chosen !== undefined) return chosen;
    throw new Refusal(400, `The column "${asked}" holds no addresses. These do: ${choices}.`);
  }
  const likely = holding.length === 1 ? holding : holding.filter((at) => named.includes(at));
  if (likely.length === 1) return likely[0]!;
  throw new Refusal(400, `Several columns hold addresses: ${choices}. Say which column to use.`);
}

/** Someone who unsubscribed must still get receipts, and someone who is subscribed is not to be suppressed at all. */
function categoryReader(headings: readonly string[]): (cells: readonly string[]) => string | undefined {
  const stops = headings.indexOf(STOPS);
  const flag = headings.indexOf("unsubscribed");
  const stamp = headings.findIndex((heading) => /^unsub(scribed?)?(time|date|at)$/.test(heading));
  const statuses = headings.flatMap((heading, at) => (STATUS_HEADING.test(heading) ? at : []));
  return (cells) => {
    if (stops >= 0) return readScope(cells[stops] ?? "");
    if (flag >= 0) return readFlag(cells[flag] ?? "") ? "*" : undefined;
    if (stamp >= 0) return cells[stamp]?.trim() ? "*" : undefined;
    const words = statuses.map((at) => word(cells[at] ?? ""));
    if (words.includes("subscribed")) return undefined;
    return words.some((one) => /^((global|group)?unsubscribe[ds]?|opt(ed)?out)$/.test(one)) ? "*" : "";
  };
}

function readScope(cell: string): string {
  return [...SCOPES].find(([, name]) => word(name) === word(cell))?.[0] ?? cell.trim().replace(/^'/, "");
}

function readFlag(cell: string): boolean {
  if (/^(true|yes|y|1)$/.test(word(cell))) return true;
  if (/^(false|no|n|0|)$/.test(word(cell))) return false;
  throw new Error('The column "unsubscribed" must say true or false.');
}

function readAddress(cell: string): string {
  if (cell.includes("\uFFFD")) throw new Error('The address is not UTF-8 text. Save the file as "CSV UTF-8".');
  // The ways in which a spreadsheet is told that a cell is text, and quotes that a space before them left standing.
  return parseAddress(cell.trim().replace(/^=?"([^"]*)"$|^'(.*?)'?$/s, "$1$2")).address;
}

function isAddress(cell: string): boolean {
  try {
    return cell.includes("@") && readAddress(cell) !== "";
  } catch {
    return false;
  }
}

/** A heading or a status, whatever its case, spacing and punctuation. */
function word(cell: string): string {
  return cell.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
}
