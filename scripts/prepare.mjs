// npm runs this after an install in the checkout, before a pack, and when the package is installed from git.
// Only the last two need declarations, which take far longer than the build.
import { execSync } from "node:child_process";
import { realpathSync, rmSync } from "node:fs";

const { npm_command: command, npm_config_local_prefix: project } = process.env;
const inCheckout = project && realpathSync(project) === process.cwd() && !["pack", "publish"].includes(command);

// Standard output belongs to `npm pack`, which prints the tarball's name there.
const run = (line) => execSync(line, { stdio: ["ignore", 2, 2] });
run("npm run --silent build");
if (!inCheckout) {
  rmSync("packages/core/types", { recursive: true, force: true });
  run("tsc --project packages/core/tsconfig.types.json");
}
