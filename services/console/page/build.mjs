// Bundles the page into dist/page. Types are checked by `npm run typecheck`.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

/** zod's entry point names every language that it has messages in, which would double the bundle. */
const englishOnly = {
  name: "english-only",
  setup: (bundler) => bundler.onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({ contents: "export {}" })),
};

const { metafile } = await build({
  entryPoints: [
    { in: "page/main.tsx", out: "console" },
    { in: "page/styles/console.css", out: "console" },
  ],
  outdir: "dist/page",
  bundle: true,
  minify: true,
  metafile: true,
  format: "esm",
  target: ["chrome123", "firefox120", "safari17.5"],
  conditions: ["source"],
  plugins: [englishOnly],
  loader: { ".woff2": "file" },
});
cpSync("page/public", "dist/page", { recursive: true });

// What is bundled travels with its licence.
const packages = new Set(
  Object.keys(metafile.inputs).flatMap((file) => file.match(/.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []),
);
const licences = [...packages].map(
  (folder) => `${folder.split("node_modules/").at(-1)}\n\n${readFileSync(`${folder}/LICENSE`, "utf8")}`,
);
writeFileSync("dist/page/licenses.txt", licences.join("\n\n"));
