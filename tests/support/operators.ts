import { createClient } from "@oncepost/console/api/client";
import { routes } from "@oncepost/console/api/routes";
import { createPipeline, stripeEvent } from "./pipeline.js";
import { ROOT } from "./system.js";
import { until } from "./until.js";

export const ROOT_TOKEN = "the-root-token-of-this-test";

/** The whole system around tests/configs/operators.config.ts, with clients of its operator API. */
export async function startOperators(...commands: string[]) {
  const p = await createPipeline({
    ONCEPOST_CONFIG: `${ROOT}tests/configs/operators.config.ts`,
    ONCEPOST_ROOT_TOKEN: ROOT_TOKEN,
  });
  await p.system.start(...(commands.length > 0 ? commands : ["start"]));

  /** Every answer must be just what its route declares. */
  function client(token: string) {
    const methods = Object.entries(createClient({ url: p.system.url("console"), token }));
    const checked = methods.map(([name, call]) => [
      name,
      async (input = {}) => {
        const answer = await call(input);
        expect(routes[name].output.parse(answer)).toEqual(answer);
        return answer;
      },
    ]);
    return Object.fromEntries(checked);
  }
  const api = client(ROOT_TOKEN);

  const finished = ({ id }) =>
    until(async () => {
      const job = await api.job({ id });
      return job.finishedAt && job;
    });
  /** Waits for a job, and gives its counts by outcome. */
  async function tally(started) {
    const job = await finished(await started);
    expect(job).toMatchObject({ state: "done", error: null });
    const counts = {};
    for (const { outcome, count } of job.tally) counts[outcome] = (counts[outcome] ?? 0) + count;
    return counts;
  }

  return {
    ...p,
    api,
    client,
    finished,
    tally,
    tokenFor: async (name: string, role: string, tenant?: string) =>
      client((await api.createToken({ name, role, tenant })).secret),
    /** Confirms a preview once it is done, and gives the counts of both. */
    async carryOut(previewing, options = {}) {
      const preview = await previewing;
      return [await tally(preview), await tally(api.confirmJob({ id: preview.id, ...options }))];
    },
    /** Puts an order in the shop, and delivers an event about it. */
    async happen(type: string, id: string, { order = {}, object = {}, tenant = "north" } = {}) {
      (tenant === "north" ? p.shop : p.southShop).put({ id, ...order });
      const event = stripeEvent(type, id, object);
      await p.deliver(event, { tenant });
      return event;
    },
    deadLetter: (order: string) =>
      until(async () =>
        (await api.work({ list: "dead-letters" })).items.find(({ label }) => label.endsWith(` ${order}`)),
      ),
    refuse: (order: string, fault = "refuse") =>
      p.resend.faults.add(fault, {
        when: ({ recipients }) => recipients.includes(`${order}@example.com`) && !p.shop.orders.get(order)?.mended,
      }),
    cli: (...args: string[]) =>
      p.system.cli(args, { ONCEPOST_URL: p.system.url("console"), ONCEPOST_TOKEN: ROOT_TOKEN }),
  };
}
