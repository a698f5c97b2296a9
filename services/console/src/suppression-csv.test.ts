import { readSuppressions, writeSuppressions } from "./suppression-csv.js";

const read = (csv, column?) => readSuppressions(csv, column).rows.map(({ address, category }) => category + address);

test.each([
  ["a bare list", "a@example.com\nb@example.com"],
  ["columns in any order", "created,reason,email\n1,550 no user,a@example.com\n2,550 no user,b@example.com\n"],
  ["semicolons, a BOM and CRLF", "\ufeffName;E-Mail\r\nSmith, Ada;a@example.com\r\n;\r\nBo;b@example.com\r\n"],
  ["tabs", "Email Address\tReason\na@example.com\tHardBounce\nb@example.com\tSpamComplaint"],
  ["bars", "name|email\nAda|a@example.com\nBo|b@example.com"],
  [
    "a title",
    "sep=;\nBounces, all of them\nExported by;staff@example.com\n\nname;address\nAda;a@example.com\nBo;b@example.com",
  ],
  ["a heading in another language", "Nom,Courriel\nAda,a@example.com\nBo,b@example.com"],
  ["names, links and spaces", 'email\n"Smith, Ada <a@example.com>"\n mailto:b@example.com\u00a0'],
  ["cells marked as text", 'email\n\'a@example.com\n"=""b@example.com"""'],
  ["a second column of addresses", "from,recipient\nshop@example.com,a@example.com\nshop@example.com,b@example.com"],
  ["two files joined", "email\na@example.com\nemail\nb@example.com"],
  ["a reason of several lines", 'email,error\na@example.com,"550\n<a@example.com> unsubscribed"\nb@example.com,'],
])("reads %s", (_, csv) => {
  expect(read(csv)).toEqual(["a@example.com", "b@example.com"]);
  expect(readSuppressions(csv).faults).toEqual([]);
});

test.each([
  ["email,status\na@example.com,Unsubscribed\nb@example.com,subscribed"],
  ["email,unsubscribed\na@example.com,TRUE\nb@example.com,false"],
  ["Email Address,UNSUB_TIME\na@example.com,2026-01-01\nb@example.com,"],
])("an unsubscribe stops only optional mail, and a subscriber is left out: %#", (csv) => {
  expect(readSuppressions(csv)).toEqual({
    rows: [{ address: "a@example.com", category: "*" }],
    subscribed: 1,
    faults: [],
  });
});

test("names the rows that it cannot read", () => {
  const { rows, faults } = readSuppressions("email\nnobody\na@example.com\n\nj\ufffdrg@example.com");
  expect(rows).toHaveLength(1);
  expect(faults).toMatchObject([{ row: 2 }, { row: 5, cause: expect.stringContaining("UTF-8") }]);
});

test("refuses rather than guess", () => {
  const two = "home,work\na@example.com,b@example.com";
  expect(() => read(two)).toThrow('Several columns hold addresses: "home", "work"');
  expect([read(two, "Work"), read(two, "1")]).toEqual([["b@example.com"], ["a@example.com"]]);
  expect(() => read("id,name\n1,Ada")).toThrow("No column");
  expect(() => read('email,note\na@example.com,"open\nb@example.com,x')).toThrow("Row 2 has a quote");
  expect(() => read(Buffer.from("a@example.com", "utf16le").toString())).toThrow("CSV UTF-8");
});

test("an export has no cell that a spreadsheet would run, and reads back the same", () => {
  const rows = ["=1+1", "+a", "-a", "'a", "a"].flatMap((local) =>
    ["", "*", "news", "=x"].map((category) => ({ address: `${local}@example.com`, category })),
  );
  const csv = writeSuppressions(
    rows.map((row) => ({ ...row, tenant: "t", cause: "@cause", since: new Date(0) })),
    true,
  );
  expect(csv).not.toMatch(/(^|,)"?[=+\-@]/m);
  expect(readSuppressions(csv).rows).toEqual(rows);
});
