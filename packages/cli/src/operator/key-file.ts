import { readFileSync } from "node:fs";
import { ConfigError, describeError } from "@oncepost/core/config/error";
import Papa from "papaparse";

const DELIMITERS = [",", ";", "\t", "|"];
/** What a spreadsheet makes of a long number. Its last digits are lost. */
const ROUNDED = /^\d[.,]\d+E\+\d+$/i;

/** Reads keys, each as its parts: from the named columns of a CSV file or, with none named, one from each line. */
export function readKeyFile(path: string, columns: readonly string[]): string[][] {
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path === "-" ? 0 : path));
  } catch (error) {
    throw new ConfigError(`Cannot read ${path} as UTF-8 text: ${describeError(error)}`);
  }
  return parseKeys(text, columns);
}

export function parseKeys(text: string, columns: readonly string[]): string[][] {
  if (text.includes("\0")) throw new ConfigError("The file is not text in UTF-8. Save it as CSV UTF-8.");
  const keys = columns.length > 0 ? fromColumns(text, columns) : fromLines(text);
  if (keys.length === 0) throw new ConfigError("The file has no keys.");
  return keys;
}

function fromLines(text: string): string[][] {
  return rowsOf(text, ",").flatMap((row, index) => {
    const cells = row.flatMap((cell) => cell.split(/[;\t]/)).filter(Boolean);
    if (cells.length > 1)
      throw new ConfigError(
        `Row ${index + 1} has several columns (${cells.join(", ")}). Name the key's with --column.`,
      );
    return cells.length === 0 ? [] : [cells.map((cell) => checked(cell, index))];
  });
}

/** The header is the first row that has every name, under whichever delimiter gives one. */
function fromColumns(text: string, columns: readonly string[]): string[][] {
  const placesIn = (row: string[]): number[] =>
    columns.map((name) => row.findIndex((cell) => cell.toLowerCase() === name.toLowerCase()));
  const isHeader = (row: string[]): boolean => !placesIn(row).includes(-1);
  const delimiter = DELIMITERS.find((one) =>
    Papa.parse<string[]>(text, { delimiter: one, preview: 50 }).data.map(tidy).some(isHeader),
  );
  if (!delimiter)
    throw new ConfigError(`No header row has the column${columns.length > 1 ? "s" : ""} ${columns.join(", ")}.`);

  const rows = rowsOf(text, delimiter);
  const header = rows.findIndex(isHeader);
  const places = placesIn(rows[header]!);
  return rows.flatMap((row, index) =>
    index <= header || !row.some(Boolean) || isHeader(row) ? [] : [places.map((place) => checked(row[place], index))],
  );
}

function rowsOf(text: string, delimiter: string): string[][] {
  const { data, errors } = Papa.parse<string[]>(text.replace(/\r\n?/g, "\n"), { delimiter, newline: "\n" });
  if (errors[0]) throw new ConfigError(`Row ${(errors[0].row ?? 0) + 1} cannot be read: ${errors[0].message}.`);
  return data.map(tidy);
}

/** Exports wrap a value as ="007" so that spreadsheets keep it as text. */
function tidy(row: string[]): string[] {
  return row.map((cell) =>
    cell
      .replace(/[\u200b\ufeff]/g, "")
      .trim()
      .replace(/^=?"(.*)"$/, "$1"),
  );
}

/** A key that is imported wrongly protects nothing, so doubt is an error. */
function checked(cell: string | undefined, index: number): string {
  if (!cell) throw new ConfigError(`Row ${index + 1} has no value for the key.`);
  if (ROUNDED.test(cell))
    throw new ConfigError(`Row ${index + 1} has ${cell}, a number that a spreadsheet has rounded. Export it as text.`);
  return cell;
}
