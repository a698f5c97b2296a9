import { parseKeys } from "./key-file.js";

test.each([
  ["a plain list", "a1\r\n\r\n  007 \r\n", [], [["a1"], ["007"]]],
  ["a list with quotes and trailing delimiters", '"a1",\n007;\n', [], [["a1"], ["007"]]],
  ["a column", "id,total\na1,5\n007,6\n", ["id"], [["a1"], ["007"]]],
  ["semicolons under a title", 'Sent, in May\n\nTotal;ID\n1,5;a1\n;\n2;="007"\n', ["id"], [["a1"], ["007"]]],
  ["a key of two parts", "refund\torder\nre_1\ta/1\n", ["order", "refund"], [["a/1", "re_1"]]],
])("%s", (_, text, columns, keys) => expect(parseKeys(text, columns)).toEqual(keys));

test.each([
  ["id;total\na1;5\n", [], /several columns \(id, total\).*--column/],
  ["id,total\na1,5\n", ["order"], /No header row has the column order/],
  ["id,total\n,5\n", ["id"], /Row 2 has no value/],
  ["1.23457E+15\n", [], /spreadsheet has rounded/],
  ['id\n"a1\na2\n', ["id"], /cannot be read/],
  ["\n", [], /no keys/],
])("refuses %j", (text, columns, message) => expect(() => parseKeys(text, columns)).toThrow(message));
