import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CLI, ROOT } from "./support/system.js";

const pages = ["README.md", "CONTRIBUTING.md", ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`)]
  .filter((path) => path.endsWith(".md"))
  .map((path) => ({ path, text: readFileSync(join(ROOT, path), "utf8") }));

const run = (...args) =>
  new Promise((resolve) =>
    execFile(process.execPath, args, (error, stdout, stderr) =>
      resolve({ failed: Boolean(error), output: stdout + stderr }),
    ),
  );

test("every TypeScript example compiles", async () => {
  // Inside the checkout, where "oncepost" and the types of its dependencies resolve.
  mkdirSync(join(ROOT, ".oncepost"), { recursive: true });
  const folder = mkdtempSync(join(ROOT, ".oncepost/docs-"));
  const files = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => {
      const file = `${path.replace(/\W/g, "-")}-${index + 1}.ts`;
      writeFileSync(join(folder, file), code);
      return file;
    }),
  );
  writeFileSync(
    join(folder, "tsconfig.json"),
    JSON.stringify({ extends: "../../tsconfig.base.json", compilerOptions: { noEmit: true }, files }),
  );
  const result = await run(join(ROOT, "node_modules/typescript/bin/tsc"), "--project", folder);
  rmSync(folder, { recursive: true });
  expect(files.length).toBeGreaterThan(10);
  expect(result).toEqual({ failed: false, output: "" });
});

test("every link leads to a file, and to a heading in it", () => {
  const anchors = (file) =>
    [...readFileSync(file, "utf8").matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap(({ path, text }) =>
    [...text.replace(/^```.*?^```/gms, "").matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(
      ([link, target, anchor]) => {
        const file = target ? join(ROOT, dirname(path), target) : join(ROOT, path);
        return existsSync(file) && (!anchor || anchors(file).includes(anchor)) ? [] : [`${path}: ${link}`];
      },
    ),
  );
  expect(broken).toEqual([]);
});

test("every command that the docs name exists", async () => {
  const { output } = await run(CLI, "--help");
  const named = pages.flatMap(({ text }) =>
    [...text.matchAll(/(?:^|`|npx )oncepost ([a-z][\w-]*)/gm)].map(([, command]) => command),
  );
  expect(named.length).toBeGreaterThan(10);
  expect([...new Set(named)].filter((command) => !new RegExp(`^  ${command}\\b`, "m").test(output))).toEqual([]);
});
