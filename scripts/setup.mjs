// Readies a checkout: installs packages if the lockfile asks for others than are there, then builds.
// It runs before anything is installed, so it imports only Node. `--omit=dev` leaves out the test and lint tools.
import { execSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const has = (name) => process.env.PATH.split(":").some((folder) => existsSync(`${folder}/${name}`));
const hasServers = has("java") && has("mvn") && (has("postgres") || existsSync("/usr/lib/postgresql"));
// Where the servers may have to run in Docker, testcontainers is needed too.
const withDev = !process.argv.includes("--omit=dev") || (has("docker") && !hasServers);

function packagesIn(lockfile) {
  return existsSync(lockfile) ? JSON.parse(readFileSync(lockfile, "utf8")).packages : {};
}

/** npm writes node_modules/.package-lock.json last, so it is missing after an interrupted install. */
function isInstalled() {
  const installed = packagesIn("node_modules/.package-lock.json");
  return Object.entries(packagesIn("package-lock.json")).every(([path, wanted]) => {
    if (!path.includes("node_modules/")) return true;
    if (installed[path]) return installed[path].version === wanted.version && existsSync(path);
    return wanted.optional || (!withDev && (wanted.dev || wanted.devOptional));
  });
}

function run(command, stdio) {
  try {
    execSync(command, { stdio, env: { ...process.env, TURBO_TELEMETRY_DISABLED: "1" } });
  } catch ({ stdout, stderr }) {
    console.error(`${stdout ?? ""}${stderr ?? ""}Set-up failed at: ${command}`);
    process.exit(1);
  }
}

const [major, minor] = process.versions.node.split(".").map(Number);
if (major < 20 || (major === 20 && minor < 19)) {
  console.error(`Oncepost needs Node.js 20.19 or newer, and this is ${process.version}.`);
  process.exit(1);
}

if (!isInstalled()) {
  console.error("Installing packages");
  // Nothing here needs an install script, and skipping them saves seconds.
  run(`npm ci ${withDev ? "--include" : "--omit"}=dev --ignore-scripts --prefer-offline --no-audit --no-fund`, [
    "ignore",
    2,
    2,
  ]);
}
run("npm run --silent build", "pipe");
