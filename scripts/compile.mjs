// Compiles one workspace's TypeScript into its dist folder, file for file. Types are checked by `npm run typecheck`.
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const root = process.argv[2];
rmSync("dist", { recursive: true, force: true });
const entryPoints = readdirSync(root, { recursive: true })
  .filter((file) => file.endsWith(".ts") && !/\.(test|d)\.ts$/.test(file))
  .map((file) => join(root, file));
await build({ entryPoints, outbase: root, outdir: "dist", platform: "node", format: "esm", target: "node20" });
