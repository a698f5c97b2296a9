import { randomBytes } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { withAdmin } from "@oncepost/runtime/kafka/client";
import pg from "pg";
import { sum } from "./report.ts";

/** One run's database, and the prefix of its topics. */
export class Storage {
  readonly name = `bench_${randomBytes(6).toString("hex")}`;
  readonly url = Object.assign(new URL(process.env.DATABASE_URL!), { pathname: this.name }).href;
  readonly #pool = new pg.Pool({ connectionString: this.url, max: 2 }).on("error", () => undefined);

  async create(): Promise<void> {
    await onServer(`create database ${this.name}`);
  }

  async query<Row extends pg.QueryResultRow>(text: string, ...values: unknown[]): Promise<Row[]> {
    return (await this.#pool.query<Row>(text, values)).rows;
  }

  /** The one value that a query gives. */
  async number(text: string, ...values: unknown[]): Promise<number> {
    return Number(Object.values((await this.query(text, ...values))[0]!)[0]);
  }

  /** Throws unless a table, with any condition, has this many rows. */
  async expect(count: number, from: string): Promise<void> {
    const found = await this.number(`select count(*) from ${from}`);
    if (found !== count) throw new Error(`${from} has ${found} rows, not ${count}`);
  }

  /** How many records one of the topics was given. */
  async published(topic: string): Promise<number> {
    const partitions = await withAdmin((admin) => admin.fetchTopicOffsets(`${this.name}.${topic}`));
    return sum(partitions.map(({ high }) => Number(high)));
  }

  /** Tables and indexes, and the topics' logs if the broker keeps them under `folder`. */
  async bytes(folder: string): Promise<{ postgres: number; kafka: number }> {
    const logs = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter(
      (file) => file.includes(this.name) && file.endsWith(".log"),
    );
    return {
      postgres: await this.number("select pg_database_size(current_database())"),
      kafka: sum(logs.map((file) => statSync(join(folder, file)).size)),
    };
  }

  async drop(): Promise<void> {
    await this.#pool.end();
    await onServer(`drop database ${this.name} with (force)`);
    await withAdmin(async (admin) => {
      const topics = (await admin.listTopics()).filter((topic) => topic.startsWith(`${this.name}.`));
      if (topics.length > 0) await admin.deleteTopics({ topics, timeout: 30_000 });
    });
  }
}

async function onServer(text: string): Promise<void> {
  const client = new pg.Client(process.env.DATABASE_URL);
  await client.connect();
  await client.query(text).finally(() => client.end());
}
