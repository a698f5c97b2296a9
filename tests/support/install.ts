import { execFileSync } from "node:child_process";

/** Installs a folder's own packages, which are too heavy for the root, unless they are there already. */
export function installIn(cwd: URL) {
  try {
    execFileSync("npm", ["ls", "--silent"], { cwd });
  } catch {
    execFileSync("npm", ["ci", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"], { cwd });
  }
}
