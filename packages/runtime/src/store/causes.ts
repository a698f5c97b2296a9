import { sql, type Sql } from "./sql.js";

/** An address, or a word of five or more characters with a digit in it. A status code is shorter, and stays. */
const PARTICULARS = String.raw`[^\s<>"'(),;]+@[^\s<>"'(),;:]+|\m(?=[\w-]*\d)[\w-]{5,}`;

/** A reason without its particulars, so that failures with one cause fall into one group. */
export function causeOf(reason: Sql): Sql {
  return sql`btrim(left(regexp_replace(${reason}, ${PARTICULARS}, '…', 'g'), 300), E' \\n\\r\\t')`;
}
