import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { isListening } from "@oncepost/infra/stack/lock";
import { freePort } from "@oncepost/infra/stack/ports";
import { program } from "@oncepost/infra/stack/programs";
import { copyCheckout, shell, Terminal } from "./support/shell.js";
import { ROOT } from "./support/system.js";
import { eventually } from "./support/until.js";

const INSTALLS_MS = 600_000;
const scratch = mkdtempSync(join(tmpdir(), "oncepost-package-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));

const guide = readFileSync(join(ROOT, "docs/getting-started.md"), "utf8");
const blocks = (kind) => [...guide.matchAll(new RegExp("```" + kind + "\\n(.*?)\\n```", "gs"))].map(([, text]) => text);

/** Packs a copy, since packing rebuilds files that other tests are running. */
async function pack() {
  const copy = copyCheckout(join(scratch, "packed"));
  mkdirSync(join(copy, "node_modules"));
  for (const name of readdirSync(join(ROOT, "node_modules"))) {
    const [from, to] = [join(ROOT, "node_modules", name), join(copy, "node_modules", name)];
    // The workspaces' links are relative, so copied ones lead into the copy.
    if (name === "@oncepost") cpSync(from, to, { recursive: true, verbatimSymlinks: true });
    else if (name !== ".package-lock.json") symlinkSync(from, to);
  }
  const name = await shell("npm pack --silent 2>pack.log || { cat pack.log; exit 1; }", copy);
  return join(copy, name.trim());
}

async function ports() {
  const names = ["ONCEPOST_INGRESS_PORT", "ONCEPOST_CONSOLE_PORT", "ONCEPOST_MAILBOX_PORT"];
  return Object.fromEntries(await Promise.all(names.map(async (name) => [name, String(await freePort())])));
}

async function expectServersGone(project) {
  const urls = Object.values(JSON.parse(readFileSync(join(project, ".oncepost/stack.json"), "utf8")));
  expect(urls.length).toBeGreaterThan(1);
  for (const url of urls) {
    const port = Number(/127\.0\.0\.1:(\d+)/.exec(url)[1]);
    await eventually(async () => expect(await isListening({ host: "127.0.0.1", port })).toBe(false));
  }
}

/** Types the guide's commands in an empty folder. `more` runs at its end, while `dev` is still up. */
async function walkTheGuide(name, given, more = async () => {}) {
  const [install, testRule, runDev, pay, payAgain, editTemplate, payAnother, ...rest] = blocks("sh");
  expect(rest).toEqual([]);
  const project = join(scratch, name);
  mkdirSync(project);
  const env = { ...given, ...(await ports()) };
  const run = (commands) => shell(commands, project, env);
  const mailbox = `http://127.0.0.1:${env.ONCEPOST_MAILBOX_PORT}`;

  await run(install);
  expect(await run(testRule)).toMatch(/pass 2\n.*fail 0/);
  const dev = new Terminal(runDev, project, env);
  try {
    await dev.shows("Ready.");
    await run(pay);
    await dev.shows("Mail to");
    await run(payAgain);
    await dev.shows(blocks("text")[0]);
    await run(editTemplate);
    await dev.shows("Ready.", 2);
    await run(payAnother);
    await dev.shows("Mail to", 2);
    expect(await (await fetch(`${mailbox}/mail.json`)).json()).toMatchObject([
      { recipient: "second@example.com", subject: "Thank you, Second Customer" },
      {
        recipient: "first@example.com",
        subject: "Your receipt for order 1001",
        text: expect.stringContaining("$42.00"),
      },
    ]);
    await more({ project, dev, run, mailbox });
  } finally {
    await dev.pressCtrlC();
  }
  await expectServersGone(project);
  return project;
}

function expectOnlyTheProduct(project) {
  const installed = join(project, "node_modules/oncepost");
  const files = readdirSync(installed, { recursive: true }).filter((file) => !/node_modules\/(?!@oncepost)/.test(file));
  const shipped = files.map((file) => file.replace("node_modules/@oncepost/", ""));
  expect(shipped).toEqual(
    expect.arrayContaining([
      "LICENSE",
      "packages/core/types/index.d.ts",
      "packages/core/types/testing/index.d.ts",
      "schemas/avro/event.1.avsc",
      "runtime/migrations/001_pipeline.sql",
      "infra/stack/pom.xml",
      "console/dist/page/index.html",
    ]),
  );
  expect(shipped.filter((file) => /\.test\.|^(tests|bench|examples|scripts)\b|\/src\//.test(file))).toEqual([]);
  const tools = ["jest", "turbo", "esbuild", "typescript", "testcontainers"];
  const places = [project, installed].flatMap((folder) => tools.map((tool) => join(folder, "node_modules", tool)));
  expect(places.filter((place) => existsSync(place))).toEqual([]);
}

test.concurrent(
  "from the tarball, the guide works as written, dev outlasts a mistake, and the types catch one",
  async () => {
    const project = await walkTheGuide(
      "from-tarball",
      { ONCEPOST: await pack() },
      async ({ project, dev, run, mailbox }) => {
        await run(`sed -i.bak 's/template: "receipt"/template: "recipt"/' oncepost.config.ts`);
        await dev.shows("Waiting for a file to change");
        expect(dev.output).toContain('The template "recipt" is missing');

        // Were the servers in .env used, the services would never be ready.
        await run(
          `printf 'DATABASE_URL=${mailbox.replace("http", "postgres")}/x\\nKAFKA_TLS=true\\nONCEPOST_TOKEN=other\\n' >> .env`,
        );
        await dev.shows("Waiting for a file to change", 2);
        writeFileSync(join(project, "templates/receipt.subject.liquid"), "<script>alert(1)</script>");
        await run(
          `sed -i.bak 's/"canceled", email/"paid", email/' orders.ts; mv oncepost.config.ts.bak oncepost.config.ts`,
        );
        await dev.shows("Ready.", 3);

        await run("npx oncepost trigger stripe payment_intent.succeeded --set data.object.metadata.order_id=1003");
        await dev.shows("Mail to", 3);
        const [, url, token] = /Console +(\S+)\/#token=(\S+)/.exec(dev.output);
        const session = await fetch(`${url}/api/session`, { headers: { authorization: `Bearer ${token}` } });
        expect(session.status).toBe(200);
        expect((await fetch(url)).headers.get("content-type")).toContain("text/html");
        expect(await run("npx oncepost jobs list --json")).toMatch(/^[[{]/);
        const page = await (await fetch(mailbox)).text();
        expect(page).toContain("<h2>&lt;script&gt;alert(1)&lt;/script&gt;</h2>");
        expect(page).toMatch(/<iframe sandbox [^>]*srcdoc="&lt;p&gt;Hello Third Customer/);
      },
    );
    expectOnlyTheProduct(project);

    const config = readFileSync(join(project, "oncepost.config.ts"), "utf8");
    writeFileSync(join(project, "misspelt.ts"), config.replace("on: { stripe:", "on: { strpie:"));
    const types = `--types node --typeRoots ${ROOT}node_modules/@types`;
    const tsc = `${ROOT}node_modules/.bin/tsc --noEmit --strict --skipLibCheck --module nodenext ${types} *.ts || true`;
    const errors = (await shell(tsc, project)).match(/^\S+(?=\(\d+,\d+\): error)/gm);
    expect(errors).toEqual(["misspelt.ts"]);
  },
  INSTALLS_MS,
);

test.concurrent(
  "from a git URL on Node.js 24, the guide works as written",
  async () => {
    const repository = copyCheckout(join(scratch, "repository"));
    const commit = "git -c user.name=Test -c user.email=test@example.com -c commit.gpgsign=false commit -qm Copy";
    await shell(`git init -q && git add . && ${commit}`, repository);
    const env = { ONCEPOST: `git+file://${repository}`, PATH: `${dirname(await program("node24"))}:$PATH` };
    expect(await shell("node --version", scratch, env)).toMatch(/^v24\./);
    expectOnlyTheProduct(await walkTheGuide("from-git", env));
  },
  INSTALLS_MS,
);

test.concurrent(
  "in a fresh clone, npm start sets itself up without the test tools, mails, and stops on Ctrl-C",
  async () => {
    const clone = copyCheckout(join(scratch, "clone"));
    const start = new Terminal("npm start", clone, await ports());
    await start.shows("Subject: Your receipt").finally(() => start.pressCtrlC());
    await expectServersGone(clone);
    expect(start.output).toContain("Installing packages");
    expect(existsSync(join(clone, "node_modules/jest"))).toBe(false);
    expect(await shell("npm run --silent prestart", clone)).toBe("");
  },
  INSTALLS_MS,
);
