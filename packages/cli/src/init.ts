import { randomBytes } from "node:crypto";
import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { ConfigError } from "@oncepost/core/config/error";

const STARTER = fileURLToPath(new URL("../starter/", import.meta.url));

const NEXT = `
Test the rule:  node --import oncepost/register --test receipt.spec.ts
Run it:         npx oncepost dev
Then, in another terminal:
                npx oncepost trigger stripe payment_intent.succeeded`;

/** Writes the starter project. It replaces nothing that is there. */
export function init(folder: string): void {
  if (existsSync(folder) && !statSync(folder).isDirectory()) throw new ConfigError(`${folder} is not a folder.`);
  const files = readdirSync(STARTER, { recursive: true, encoding: "utf8" })
    .filter((file) => statSync(join(STARTER, file)).isFile())
    .sort();
  const taken = files.map((file) => join(folder, file)).filter((file) => existsSync(file));
  if (taken.length > 0) {
    throw new ConfigError(`Nothing was written, since that would replace ${taken.join(", ")}. Name another folder.`);
  }

  cpSync(STARTER, folder, { recursive: true });
  for (const file of files) console.log(`Wrote ${join(folder, file)}`);
  const secret = `STRIPE_WEBHOOK_SECRET=whsec_${randomBytes(24).toString("hex")}`;
  addLine(join(folder, ".env"), secret, /^\s*(export\s+)?STRIPE_WEBHOOK_SECRET\s*=/m, 0o600);
  addLine(join(folder, ".gitignore"), ".env", /^\/?\.env\*?\s*$/m);
  addLine(join(folder, ".gitignore"), ".oncepost/", /^\/?\.oncepost\/?\s*$/m);
  addLine(join(folder, ".gitignore"), "node_modules/", /^\/?node_modules\/?\s*$/m);
  console.log(NEXT);
}

function addLine(file: string, line: string, present: RegExp, mode?: number): void {
  const text = existsSync(file) ? readFileSync(file, "utf8") : "";
  if (present.test(text)) return;
  appendFileSync(file, `${text && !text.endsWith("\n") ? "\n" : ""}${line}\n`, { mode });
  console.log(`Added ${line.split("=")[0]} to ${file}`);
}
