import type { Bench } from "../harness/bench.ts";
import { ONCEPOST } from "../harness/contenders.ts";
import type { Report, Row } from "../harness/report.ts";
import { cli } from "../tour/cli.ts";
import { jobs } from "../tour/jobs.ts";
import { Leg } from "../tour/leg.ts";
import { batches, mailers, sources } from "../tour/providers.ts";
import { accounts, bodies, hotResource, recipients, rules, tenants } from "../tour/shapes.ts";

export const LEGS: Record<string, (leg: Leg) => Promise<void>> = {
  bodies,
  batches,
  "hot-resource": hotResource,
  tenants,
  accounts,
  rules,
  recipients,
  sources,
  mailers,
  jobs,
  cli,
};

/** Times everything else, small and ten times larger. Growth is the ratio of the two times: past 10, the cost grows faster than the job. */
export async function tour(bench: Bench): Promise<Report> {
  const rows: Row[] = [];
  for (const name of bench.options.legs ?? Object.keys(LEGS)) {
    console.error(`Tour: ${name}`);
    const made = await bench.run({ ...ONCEPOST, name, title: name }, async (trial) => {
      const leg = new Leg(trial);
      await LEGS[name]!(leg);
      return leg.rows;
    });
    rows.push(...(made ?? []));
  }
  return {
    title: "Everything else, small and ten times larger",
    tables: [rows],
    targets: [],
    voided: bench.takeVoided(),
  };
}
