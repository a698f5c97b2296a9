import pg from "pg";
import type { Form } from "../harness/contenders.ts";
import { group } from "./group.ts";
import type { Claim } from "./job.ts";

// One prepared statement an email, which is the least that is right: the queue itself records that the job ended.
const CLAIM = `
  insert into receipts select * from unnest($1::text[], $2::text[]) order by 1
  on conflict (order_id) do update set job_id = excluded.job_id where receipts.job_id = excluded.job_id
  returning job_id`;

/** Deduplicates by fact, in a table of its own. */
export async function openReceipts(form: Form): Promise<Claim> {
  const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
  await pool.query(`create table if not exists receipts (order_id text collate "C" primary key, job_id text not null)`);

  async function claimAll(claims: Parameters<Claim>[0][]): Promise<boolean[]> {
    const jobs = new Map(claims.map(({ orderId, jobId }) => [orderId, jobId]));
    const { rows } = await pool.query({ name: "claim", text: CLAIM, values: [[...jobs.keys()], [...jobs.values()]] });
    const winners = new Set(rows.map((row) => row.job_id));
    return claims.map(({ jobId }) => winners.has(jobId));
  }

  if (form !== "documented") return group(claimAll, { most: 1000, atOnce: 2 });
  return async (claim) => (await claimAll([claim]))[0]!;
}
