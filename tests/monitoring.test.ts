import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { program } from "@oncepost/infra/stack/programs";
import { parse } from "yaml";
import { createPipeline, payment } from "./support/pipeline.js";
import { ROOT } from "./support/system.js";
import { eventually } from "./support/until.js";

const RULES = join(ROOT, "infra/monitoring/alerts.yaml");
const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const alerts = parse(readFileSync(RULES, "utf8")).groups[0].rules;
const queries = JSON.parse(read("infra/monitoring/dashboard.json")).panels.flatMap(({ targets }) =>
  targets.map(({ expr }) => expr.replaceAll("$__rate_interval", "5m")),
);
const scratch = mkdtempSync(join(tmpdir(), "oncepost-monitoring-"));
afterAll(() => rmSync(scratch, { recursive: true }));

/** Gives its complaints. Content is written to a file first. */
async function promtool(command: string, content?: object) {
  const file = content ? join(scratch, `${command}.yaml`) : RULES;
  if (content) writeFileSync(file, JSON.stringify(content));
  const path = await program("promtool");
  return new Promise((resolve) =>
    execFile(path, [command, "rules", file], (error, out, err) => resolve(error && `${error.message}${out}${err}`)),
  );
}

const oldest = (stage: string) => `oncepost_backlog_oldest_seconds{stage="${stage}"}`;
const refused = (cause: string) => `oncepost_ingress_rejections_total{cause="${cause}"}`;
/** For each alert, a series by the minute: as it may be when all is well, and when it is not. */
const CASES = {
  SendingHalted: ['oncepost_incidents{kind="restored"}', "0x60", "0x58 1 1"],
  RecordsExpired: ['oncepost_incidents{kind="expired"}', "0x60", "1x60"],
  TopicRecreated: ['oncepost_incidents{kind="recreated"}', "0x60", "1x60"],
  IngressDown: ["oncepost_ingress_deliveries_total", "0x60", "0x10"],
  ProcessorDown: ["oncepost_dead_letters_total", "0x60", "0x10"],
  DispatcherDown: ["oncepost_acceptance_delay_seconds_count", "0x60", "0x10"],
  BacklogUnmeasured: ['oncepost_backlog{stage="events"}', "0x60", "0x10"],
  DeliveriesNotStored: [refused("unavailable"), "0x55 9x5", "0+1x60"],
  EventsLag: [oldest("events"), "20x58 400 400", "0+60x60"],
  MailOverdue: [oldest("due"), "600x60", "0+60x60"],
  SignaturesRefused: [refused("mismatch"), "0x50 3x10", "0+1x60"],
  FeedbackOrOutboxLag: [oldest("feedback"), "600x60", "0+60x60"],
  EventsParked: [oldest("parked"), "900x60", "0+60x60"],
  DeadLetters: ['oncepost_work{list="dead_letters"}', "0x60", "1x60"],
  OperationsFailed: ['oncepost_work{list="failed"}', "7x60", "7x40 8x20"],
  RetriesPersist: ['oncepost_work{list="retrying"}', "0x55 4x5", "4x60"],
  OperationsUnknown: [oldest("unknown"), "600x60", "3000+60x60"],
  // The dispatcher's own pauses lapse for a moment each time that it tries again.
  Paused: ['oncepost_work{list="paused"}', "0x55 1x5", "1x54 0 1x5"],
};

test("each alert fires on its own symptom alone, and none when all is well", async () => {
  expect(await promtool("check")).toBeNull();
  expect(alerts.map(({ alert }) => alert)).toEqual(Object.keys(CASES).map((name) => `Oncepost${name}`));
  const tests = [undefined, ...alerts].map((firing) => ({
    interval: "1m",
    input_series: Object.entries(CASES).map(([name, [series, well, ill]]) => ({
      series,
      values: firing?.alert === `Oncepost${name}` ? ill : well,
    })),
    promql_expr_test: [
      {
        expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
        eval_time: "60m",
        exp_samples: firing ? [{ labels: `{alertname="${firing.alert}"}`, value: 1 }] : [],
      },
    ],
  }));
  expect(await promtool("test", { rule_files: [RULES], tests })).toBeNull();
  expect(alerts[0]).toMatchObject({ alert: "OncepostSendingHalted", labels: { severity: "page" } });
}, 600_000);

test("each alert names a section of the runbook, by a link that the docs' own test follows", () => {
  for (const { alert, annotations } of alerts) {
    expect(read("docs/monitoring.md")).toContain(`[\`${alert}\`](${annotations.runbook.replace("docs/", "")})`);
  }
});

test("the dashboard's queries parse", async () => {
  const rules = queries.map((expr, index) => ({ record: `query_${index}`, expr }));
  expect(await promtool("check", { groups: [{ name: "dashboard", rules }] })).toBeNull();
});

test("a running system has every series that the alerts and the dashboard select, and the docs list each", async () => {
  const p = await createPipeline({ ONCEPOST_PARTITIONS: "1" });
  const scrape = async (service) => (await (await fetch(`${p.system.url(service)}/metrics`)).text()).split("\n");
  try {
    await p.system.start("start");
    await p.deliver(payment(p.shop.put({ id: "measured" }).id));
    await p.reaches("measured", "accepted");
    const selectors = [
      ...[...alerts.map(({ expr }) => expr), ...queries].join().matchAll(/(oncepost_\w+)(?:\{(\w+)=~?"(.*?)"\})?/g),
    ];
    const wanted = selectors.flatMap(([, name, label, values]) =>
      label ? values.split("|").map((value) => `${name}{${label}="${value}"} `) : [`${name}[{ ]`],
    );
    await eventually(async () => {
      const lines = (await Promise.all(["ingress", "processor", "dispatcher", "console"].map(scrape))).flat();
      expect(wanted.filter((series) => !lines.some((line) => new RegExp(`^${series}`).test(line)))).toEqual([]);
      expect(lines).toContain("oncepost_acceptance_delay_seconds_count 1");
      expect(lines).toContain('oncepost_acceptance_delay_seconds_bucket{le="600"} 1');
      expect(lines).toContain('oncepost_incidents{kind="restored"} 0');
      const names = lines.flatMap((line) => /^# TYPE oncepost_(\w+)/.exec(line)?.[1] ?? []);
      expect(names.filter((name) => !read("docs/monitoring.md").includes(`\`${name}\``))).toEqual([]);
    });
    // No SDK is loaded.
    expect(await p.count("oncepost.events where trace is not null")).toBe(0);

    await p.system.cli(["halt"]);
    await eventually(async () => expect(await scrape("console")).toContain('oncepost_incidents{kind="restored"} 1'));
  } finally {
    await p.stop();
  }
});
