import {
  cancelJob,
  confirmJob,
  insertJob,
  listJobs,
  readJob,
  type Job,
  type NewJob,
} from "@oncepost/runtime/store/jobs";
import type { jobs } from "../api/jobs.js";
import { found, Refusal, type Call, type Handlers } from "../handler.js";

const PREVIEW_LIFE_MS = 3_600_000;

/** Queues a job for the processor, within the call's tenant. */
export async function startJob(call: Call, wanted: Omit<NewJob, "tenant" | "createdBy">): Promise<Job> {
  return noted(call, await insertJob(call.db, { ...wanted, tenant: call.tenant, createdBy: call.caller.name }));
}

function noted({ note }: Call, job: Job): Job {
  note({ tenant: job.tenant, detail: { job: job.id, kind: job.kind, preview: job.preview, ...job.params } });
  return job;
}

export const jobHandlers: Handlers<typeof jobs> = {
  jobs: (input, { db, tenant }) => listJobs(db, { kind: input.kind, tenant }, input),

  job: async ({ id }, { db, tenant }) => found(await readJob(db, tenant, id), "job"),

  async confirmJob({ id, reason, includeDoubtful }, call) {
    const preview = found(await readJob(call.db, call.tenant, id), "job");
    if (!preview.preview) throw new Refusal(409, "Only a preview can be confirmed.");
    if (preview.state !== "done") throw new Refusal(409, `The preview is ${preview.state}, and must be done first.`);
    if (!preview.confirmedAs && Date.now() - preview.finishedAt!.getTime() > PREVIEW_LIFE_MS)
      throw new Refusal(409, "The preview is over an hour old. Make a new one.");
    if (String(preview.params.change).startsWith("settle") && !(reason ?? preview.reason))
      throw new Refusal(400, "reason: say how you know whether they went out");
    const params = includeDoubtful ? { includeDoubtful } : {};
    return noted(call, await confirmJob(call.db, id, { createdBy: call.caller.name, reason, params }));
  },

  async cancelJob({ id }, call) {
    const job = found(await readJob(call.db, call.tenant, id), "job");
    if (job.createdBy === null) throw new Refusal(409, "A scheduled job is set in the config, and cannot be canceled.");
    return noted(call, (await cancelJob(call.db, id)) ?? job);
  },
};
