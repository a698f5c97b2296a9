import { hash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import avro from "avsc";
import { versions } from "./codec.js";

const read = (path) => JSON.parse(readFileSync(new URL(`../${path}`, import.meta.url), "utf8"));
const files = readdirSync(new URL("../avro/", import.meta.url));
const names = [...new Set(files.map((file) => file.split(".")[0]))];

/** Throws unless each version can read what every earlier one wrote. */
function checkBackward(schemas) {
  const types = schemas.map((schema) => avro.Type.forSchema(schema));
  types.forEach((reader, index) => types.slice(0, index).forEach((writer) => reader.createResolver(writer)));
}

test("no released schema is edited or removed: add NAME.(N+1).avsc, and its digest to released.json", () => {
  const digests = files.map((file) => [file, hash("sha256", JSON.stringify(read(`avro/${file}`))).slice(0, 16)]);
  expect(Object.fromEntries(digests)).toEqual(read("released.json"));
});

test.each(names)("every version of %s reads all before it", (name) => {
  expect(() => checkBackward(versions(name))).not.toThrow();
});

test.each([
  ["a new field with no default", (fields) => [...fields, { name: "region", type: "string" }]],
  ["another type", (fields) => fields.map((field) => (field.name === "revision" ? { ...field, type: "int" } : field))],
  [
    "a field that is no longer optional",
    (fields) => fields.map((field) => (field.name === "mailer" ? { name: "mailer", type: "string" } : field)),
  ],
])("the check refuses %s", (_, change) => {
  const newest = versions("message").at(-1);
  expect(() => checkBackward([newest, { ...newest, fields: change(newest.fields) }])).toThrow();
});

test.each(["message", "decision"])("analysts are told what every field of a %s means", (name) => {
  const docs = readFileSync(new URL("../../docs/analysts.md", import.meta.url), "utf8");
  const { fields } = versions(name).at(-1);
  expect(fields.filter((field) => !field.doc || !docs.includes(`\`${field.name}\``))).toEqual([]);
});
