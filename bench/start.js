// The peers need a newer Node than Oncepost does, so the whole benchmark runs on Node 24.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { delimiter, dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { program } from "@oncepost/infra/stack/programs";

const node = await program("node24");
const child = spawn(node, [fileURLToPath(new URL("main.ts", import.meta.url)), ...process.argv.slice(2)], {
  stdio: "inherit",
  env: { ...process.env, PATH: dirname(node) + delimiter + process.env.PATH },
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.kill(signal));
const [code] = await once(child, "exit");
process.exit(code ?? 1);
