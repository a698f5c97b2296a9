import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { startResend } from "@oncepost/infra/fakes/resend";
import { freePort } from "@oncepost/infra/stack/ports";
import { program } from "@oncepost/infra/stack/programs";
import { withAdmin } from "@oncepost/runtime/kafka/client";
import { parseAllDocuments } from "yaml";
import { copyCheckout, shell } from "./support/shell.js";
import { ROOT, System } from "./support/system.js";
import { eventually } from "./support/until.js";

const DEPLOY = join(ROOT, "infra/deploy");
const SERVICES = ["console", "dispatcher", "ingress", "processor"];
const REQUIRED = { image: "mail:1", existingSecret: "secrets", "kafka.brokers": "kafka:9092" };

const scratch = mkdtempSync(join(tmpdir(), "oncepost-deploy-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

async function run(name, args, env = {}) {
  return (await promisify(execFile)(await program(name), args, { env: { ...process.env, ...env } })).stdout;
}

function helm(command, values) {
  const flags = Object.entries(values).map(([name, value]) => `--set-json=${name}=${JSON.stringify(value)}`);
  return run("helm", [...command, join(DEPLOY, "helm"), ...flags]);
}

async function render(values) {
  const text = await helm(["template", "oncepost"], { ...REQUIRED, ...values });
  const objects = parseAllDocuments(text).map((document) => document.toJS());
  return (kind) => objects.filter((object) => object?.kind === kind);
}

describe("the Helm chart", () => {
  test("passes lint, and names a value that it lacks", async () => {
    const everything = {
      "autoscaling.enabled": true,
      "kafka.saslMechanism": "plain",
      "publicIngress.host": "a.example",
    };
    expect(await helm(["lint", "--strict"], { ...REQUIRED, ...everything })).toContain("0 chart(s) failed");
    for (const name of Object.keys(REQUIRED)) await expect(render({ [name]: "" })).rejects.toThrow(`Set ${name}`);
  });

  test("migrates first, runs nothing as root, and publishes only the public routes", async () => {
    const all = await render({ "publicIngress.host": "a.example", "services.console.existingSecret": "root" });
    const [job] = all("Job");
    expect(job.metadata.annotations["helm.sh/hook"]).toBe("pre-install,pre-upgrade");
    const pods = [...all("Deployment"), job].map(({ spec }) => spec.template.spec);
    expect(pods.flatMap(({ containers }) => containers[0].args)).toEqual([...SERVICES, "migrate"]);
    for (const pod of pods)
      expect(pod).toMatchObject({ securityContext: { runAsNonRoot: true }, enableServiceLinks: false });
    const secrets = pods.map(({ containers }) => containers[0].envFrom.map(({ secretRef }) => secretRef.name).join());
    expect(secrets).toEqual(["secrets,root", "secrets", "secrets", "secrets", "secrets"]);
    const paths = all("Ingress")[0].spec.rules[0].http.paths.map(({ path, backend }) => [path, backend.service.name]);
    expect(paths).toEqual([
      ["/hooks", "oncepost-ingress"],
      ["/unsubscribe", "oncepost-ingress"],
    ]);
    expect(all("ScaledObject")).toEqual([]);
  });

  test("starts services that pass its probes and form the groups that it scales on", async () => {
    await shell(`node "${ROOT}packages/cli/bin/oncepost.js" init project`, scratch);
    const config = join(scratch, "project/oncepost.config.ts");
    const mailApi = await startResend();
    const system = await System.create(config, {
      RESEND_API_KEY: "re_test",
      ONCEPOST_DIVERT_MAIL_TO: mailApi.url,
    });
    try {
      const all = await render({
        "autoscaling.enabled": true,
        "kafka.brokers": system.env.KAFKA_BROKERS,
        "kafka.topicPrefix": system.env.ONCEPOST_TOPIC_PREFIX,
      });
      await Promise.all(
        all("Deployment").map(async ({ spec }) => {
          const { args, env, ports, startupProbe, livenessProbe, readinessProbe } = spec.template.spec.containers[0];
          // Pods each have a network of their own, which these processes lack.
          const port = String(await freePort());
          const local = env.map(({ name, value }) => [name, value === String(ports[0].containerPort) ? port : value]);
          await system.spawn(args[0], Object.fromEntries(local)).ready();
          for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe]) {
            await eventually(async () =>
              expect((await fetch(`http://127.0.0.1:${port}${httpGet.path}`)).status).toBe(200),
            );
          }
        }),
      );

      const triggers = all("ScaledObject").flatMap(({ spec }) => spec.triggers.map(({ metadata }) => metadata));
      expect(triggers).toHaveLength(2);
      const targets = (kind) => all(kind).map(({ spec }) => spec.scaleTargetRef.name);
      expect(targets("ScaledObject")).toEqual(["oncepost-processor"]);
      expect(targets("HorizontalPodAutoscaler")).toEqual(["oncepost-ingress", "oncepost-dispatcher"]);
      for (const { spec } of all("HorizontalPodAutoscaler")) {
        expect(spec.metrics[0].resource).toMatchObject({ name: "cpu", target: { averageUtilization: 70 } });
      }
      for (const { consumerGroup, topic } of triggers) {
        await eventually(async () => {
          const { groups } = await withAdmin((admin) => admin.describeGroups([consumerGroup]));
          expect(String(groups[0].members[0].memberAssignment)).toContain(topic);
        });
      }
    } finally {
      await system.stop();
      await mailApi.close();
    }
  });
});

test("the Compose file is valid, takes the project's secrets, and publishes only on loopback", async () => {
  const given = { ONCEPOST_PROJECT: scratch, ONCEPOST_ROOT_TOKEN: "root" };
  const args = ["--file", join(DEPLOY, "compose.yaml"), "config", "--format", "json"];
  await expect(run("docker-compose", args, { ...given, POSTGRES_PASSWORD: "" })).rejects.toThrow(
    "Set POSTGRES_PASSWORD",
  );

  writeFileSync(join(scratch, ".env"), "RESEND_API_KEY=re_test\nKAFKA_BROKERS=elsewhere:1\n");
  const { services } = JSON.parse(await run("docker-compose", args, { ...given, POSTGRES_PASSWORD: "p@ss" }));
  for (const name of SERVICES) {
    expect(services[name]).toMatchObject({
      command: [name],
      environment: { RESEND_API_KEY: "re_test", KAFKA_BROKERS: "kafka:9092", PGPASSWORD: "p@ss" },
      depends_on: { migrate: { condition: "service_completed_successfully" } },
    });
  }
  expect(SERVICES.filter((name) => services[name].environment.ONCEPOST_ROOT_TOKEN)).toEqual(["console"]);
  const published = Object.entries(services).flatMap(([name, { ports = [] }]) =>
    ports.map((port) => [name, port.host_ip]),
  );
  expect(published).toEqual([
    ["console", "127.0.0.1"],
    ["ingress", "127.0.0.1"],
  ]);
  expect(existsSync(join(services.migrate.build.context, services.migrate.build.dockerfile))).toBe(true);
});

test("the Dockerfile's build commands leave a CLI that loads a project, and no build tools", async () => {
  const [, build, final] = readFileSync(join(DEPLOY, "Dockerfile"), "utf8").split(/^FROM /m);
  expect(final).toMatch(/^USER 1000:1000$/m);
  const allowed = readFileSync(join(DEPLOY, "Dockerfile.dockerignore"), "utf8").match(/(?<=^!).*/gm);
  const context = copyCheckout(join(scratch, "image"), (file) => allowed.includes(file.split("/")[0]));
  for (const command of build.match(/(?<=^RUN ).*/gm)) await shell(command, context);
  expect(["turbo", "esbuild", "jest"].filter((tool) => existsSync(join(context, "node_modules", tool)))).toEqual([]);

  const cli = /ln -s \/opt\/oncepost\/(\S+)/.exec(final)[1];
  await shell(`image/${cli} init app`, scratch);
  const trigger = shell(`../image/${cli} trigger nothing x`, join(scratch, "app"));
  await expect(trigger).rejects.toThrow('There is no source "nothing". The config has stripe.');
}, 600_000);
