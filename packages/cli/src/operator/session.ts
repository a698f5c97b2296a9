import { createInterface } from "node:readline/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { ApiError, createClient, type Client } from "@oncepost/console/api/client";
import { DOUBTFUL, type Job } from "@oncepost/console/api/jobs";
import { ConfigError, describeError } from "@oncepost/core/config/error";
import { portOf, setting } from "@oncepost/runtime/service/settings";
import { namesOtherServers } from "../project.js";
import type { CommonOptions } from "./command.js";
import { plain, table, type Columns } from "./output.js";

/** The exit code when there was a preview, but nobody said to go ahead. */
const NOT_CONFIRMED = 2;

/** One command's talk with the console. Results go to standard output, and all else to standard error. */
export class Session {
  readonly api: Client;
  readonly #options: CommonOptions;

  constructor(api: Client, options: CommonOptions) {
    this.api = api;
    this.#options = options;
  }

  /** Prints the answer itself under --json, and else what `render` makes of it. */
  show<Answer>(answer: Answer, render: (answer: Answer) => string): void {
    console.log(this.#options.json ? JSON.stringify(answer, null, 2) : render(answer));
  }

  /** Whether to go ahead: by --yes, or by asking where someone can answer. */
  async agrees(question: string): Promise<boolean> {
    if (this.#options.preview) return false;
    if (this.#options.yes || (await this.#ask(question))) return true;
    console.error(`Nothing was changed.${process.stdin.isTTY ? "" : " Add --yes to go ahead."}`);
    process.exitCode = NOT_CONFIRMED;
    return false;
  }

  /** Shows a job's progress until it ends, then its result. Ctrl-C cancels it. */
  async follow(started: Job): Promise<void> {
    this.#report(await this.#wait(started));
  }

  /** Follows a preview, shows it, asks, and then follows the job that carries it out. */
  async previewThenConfirm(started: Job, includeDoubtful = false): Promise<void> {
    const preview = await this.#wait(started);
    if (preview.state !== "done" || this.#options.preview) return this.#report(preview);
    if (preview.tally.every(({ outcome }) => outcome === "left alone")) {
      this.#report(preview);
      // A filter may well match nothing, but a term was meant to.
      if (preview.params.q) throw new ConfigError("Nothing was changed.");
      return;
    }
    (this.#options.json ? console.error : console.log)(`${tallyOf(preview)}\n`);
    if (!(await this.agrees("Go ahead?"))) return this.#options.json ? this.#report(preview) : undefined;
    if (!includeDoubtful && !this.#options.yes && preview.tally.some(({ outcome }) => outcome === DOUBTFUL))
      includeDoubtful = await this.#ask(`Also those marked "${DOUBTFUL}"?`);
    await this.follow(await this.api.confirmJob({ id: preview.id, includeDoubtful }));
  }

  async #ask(question: string): Promise<boolean> {
    if (!process.stdin.isTTY) return false;
    const terminal = createInterface({ input: process.stdin, output: process.stderr });
    const answer = await terminal.question(`${question} [y/N] `).catch(() => "");
    terminal.close();
    return /^y(es)?$/i.test(answer.trim());
  }

  async #wait(started: Job): Promise<Job> {
    let job = started;
    let interrupted = false;
    const interrupt = (): void => void (interrupted = true);
    process.once("SIGINT", interrupt);
    for (let looks = 1; job.finishedAt === null; looks++) {
      const progress = `${job.kind}${job.preview ? " preview" : ""} ${job.id}: ${progressOf(job)}`;
      if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${progress.slice(0, process.stderr.columns - 1)}`);
      else if (looks % 25 === 0) console.error(progress);
      await sleep(Math.min(50 * looks, 400));
      job = await (interrupted ? this.api.cancelJob : this.api.job)({ id: job.id });
    }
    process.off("SIGINT", interrupt);
    if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
    return job;
  }

  #report(job: Job): void {
    this.show(job, tallyOf);
    if (job.state === "done" && !job.tally.some(({ outcome }) => outcome === "failed")) return;
    if (job.state === "done") throw new ConfigError("Some of it failed.");
    throw new ConfigError(job.state === "failed" ? `The job failed: ${plain(job.error!)}` : "The job was canceled.");
  }
}

function progressOf({ state, done, total, error }: Job): string {
  if (error) return `trying again after: ${plain(error)}`;
  return state === "queued" ? "waiting for a processor" : `${done}${total === null ? "" : ` of ${total}`}`;
}

function tallyOf({ tally, preview }: Job): string {
  const columns: Columns<Job["tally"][number]> = {
    COUNT: (row) => row.count,
    [preview ? "PREVIEW" : "OUTCOME"]: (row) => row.outcome,
    WHY: (row) => row.reason,
    "SUCH AS": (row) => row.examples[0]?.label,
  };
  return table(tally, columns, "Nothing matches.");
}

export async function runSession(options: CommonOptions, action: (session: Session) => Promise<void>): Promise<void> {
  const access = await findConsole();
  try {
    await action(new Session(createClient(access), options));
  } catch (error) {
    if (error instanceof ApiError) throw new ConfigError(plain(error.message));
    if (!(error instanceof TypeError && error.cause)) throw error;
    throw new ConfigError(`Cannot reach the console at ${access.url}: ${describeError(error)}. Is it running?`);
  }
}

/** The local stack's token is only ever sent to the local stack's console. */
async function findConsole(): Promise<{ url: string; token: string }> {
  const url = setting("ONCEPOST_URL");
  const token = setting("ONCEPOST_TOKEN") ?? setting("ONCEPOST_ROOT_TOKEN");
  if (url && !/^https?:\/\//.test(url)) throw new ConfigError("ONCEPOST_URL must start with http:// or https://.");
  if (!url && (await namesOtherServers())) {
    throw new ConfigError(
      "Set ONCEPOST_URL and ONCEPOST_TOKEN: the shell's DATABASE_URL or KAFKA_BROKERS is not that of the local stack.",
    );
  }
  if (token) return { url: url ?? `http://127.0.0.1:${portOf("console")}`, token };
  const { localConsole } = await import("@oncepost/infra/stack/sign-in");
  const { defaultDataDir } = await import("@oncepost/infra/stack/stack");
  const local = url ? undefined : localConsole(defaultDataDir());
  if (local) return local;
  throw new ConfigError('Set ONCEPOST_URL and ONCEPOST_TOKEN, or run this in the folder where "oncepost dev" runs.');
}
