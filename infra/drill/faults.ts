import { setTimeout as sleep } from "node:timers/promises";
import type { MailFault } from "../fakes/post-office.js";
import type { Server } from "../stack/server.js";
import { EVENTS_TOPIC } from "./cluster.js";
import { waitUntil } from "./patience.js";
import type { Random } from "./random.js";
import type { Rig } from "./rig.js";
import { POISONED, story } from "./story.js";
import { MAILER_TIMEOUT_MS, PARTITIONS, SERVICES, TENANTS, type ServiceName, type TenantName } from "./terms.js";
import type { Traffic } from "./traffic.js";

/** Past a consumer's default session, a send's lease, and the lease on reserved work and parked events. */
const FREEZE_MS = 11_000;
const PIPELINE = ["ingress", "processor", "dispatcher"] as const;

export interface Scene {
  rig: Rig;
  traffic: Traffic;
  random: Random;
}

/** What a fault hit, and how to undo it. That begins once mail flows again, so recovery never depends on it. */
export interface Blow {
  hit: string;
  heal?(): Promise<unknown>;
}

export interface Fault {
  name: string;
  /** No two faults hold one target at a time, so that there is always a survivor to take over. */
  target: string;
  /** Whose mail shows the recovery. */
  tenant?: TenantName;
  /** Resolves when the harm is done. The recovery is timed from then. */
  strike(scene: Scene): Promise<Blow>;
}

/** Every kind of fault, once. */
export function everyFault(random: Random): Fault[] {
  return [
    ...SERVICES.map(killService),
    ...PIPELINE.map(freeze),
    join(random.pick(PIPELINE)),
    leave(random.pick(PIPELINE)),
    { name: "kill a partition leader", target: "kafka", strike: killLeader },
    { name: "kill Postgres", target: "postgres", strike: killPostgres },
    { name: "kill Redis", target: "redis", strike: ({ rig }) => killServer(rig.servers.redis!) },
    cut("Kafka", ({ rig }) => rig.wires.kafka.reduce((sum, wire) => sum + wire.cut(), 0)),
    cut("Postgres", ({ rig }) => rig.wires.postgres.cut()),
    cut("the ingress", ({ traffic }) => traffic.courier.cut()),
    { name: "cut connections during COMMIT", target: "postgres", strike: cutCommits },
    ...TENANTS.flatMap((tenant) => [
      provider(tenant, "stalls", ["stall", "accept-then-stall"]),
      provider(tenant, "limits", ["rate-limit"]),
      provider(tenant, "fails", ["error", "defer", "hang-up"]),
      provider(tenant, "accepts and hangs up", ["accept-then-hang-up", "accept-then-error"]),
    ]),
    { name: "poison events", target: "events", strike: poison },
  ];
}

function killService(service: ServiceName): Fault {
  return {
    name: `kill the ${service}`,
    target: service,
    async strike({ rig: { fleet }, random }) {
      const victim = random.pick(fleet.ready(service));
      await fleet.end(victim, "SIGKILL");
      return { hit: victim.name, heal: () => fleet.start(service) };
    },
  };
}

function freeze(service: ServiceName): Fault {
  return {
    name: `freeze the ${service}`,
    target: service,
    async strike({ rig: { fleet, signal }, random }) {
      const victim = random.pick(fleet.ready(service));
      victim.child.kill("SIGSTOP");
      const thawAt = Date.now() + FREEZE_MS;
      async function heal(): Promise<void> {
        await sleep(Math.max(0, thawAt - Date.now()), undefined, { signal });
        victim.child.kill("SIGCONT");
        // It gets a moment to act on what it believed, before another fault may pick it.
        await sleep(1000, undefined, { signal });
      }
      return { hit: victim.name, heal };
    },
  };
}

function join(service: ServiceName): Fault {
  return {
    name: "a member joins",
    target: service,
    async strike({ rig }) {
      await rig.fleet.start(service);
      return { hit: rig.fleet.ready(service).at(-1)!.name, heal: () => retire(rig, service) };
    },
  };
}

function leave(service: ServiceName): Fault {
  return {
    name: "a member leaves",
    target: service,
    async strike({ rig }) {
      const hit = rig.fleet.ready(service)[0]!.name;
      const leaving = retire(rig, service);
      return { hit, heal: () => Promise.all([leaving, rig.fleet.start(service)]) };
    },
  };
}

/** Asks the oldest instance to shut down in good order. */
async function retire({ fleet, deaths }: Rig, service: ServiceName): Promise<void> {
  const oldest = fleet.ready(service)[0]!;
  const cause = await fleet.end(oldest, "SIGTERM");
  if (cause !== 0) deaths.push(`${oldest.name} did not shut down in good order (${cause})`);
}

async function killServer(server: Server): Promise<Blow> {
  await server.kill();
  return { hit: server.name, heal: () => server.start() };
}

async function killLeader({ rig: { cluster, signal }, random }: Scene): Promise<Blow> {
  const partition = random.below(PARTITIONS);
  let leader: Server | undefined;
  await waitUntil(
    "a partition has a leader",
    signal,
    async () => !!(leader = await cluster.leaderOf(EVENTS_TOPIC, partition)),
  );
  const { hit, heal } = await killServer(leader!);
  const rejoined = (): Promise<void> => waitUntil(`${hit} is in sync again`, signal, () => cluster.isWhole(), 500);
  return { hit, heal: () => heal!().then(rejoined) };
}

/** There is only one, so it is started again at once, and that counts towards the recovery. */
async function killPostgres({ rig }: Scene): Promise<Blow> {
  const { hit, heal } = await killServer(rig.servers.postgres!);
  const starting = heal!();
  starting.catch(() => undefined);
  return { hit, heal: () => starting };
}

function cut(what: string, cutAll: (scene: Scene) => number): Fault {
  return {
    name: `cut connections to ${what}`,
    target: what.toLowerCase().replace("the ", ""),
    async strike(scene) {
      let count = 0;
      await provoke(scene, "keyed", () => (count = cutAll(scene)) > 0);
      return { hit: `${count} cut` };
    },
  };
}

async function cutCommits(scene: Scene): Promise<Blow> {
  const { postgres } = scene.rig.wires;
  let left = 12;
  postgres.onCommit = () => {
    if (left === 0 || scene.random.percent(60)) return undefined;
    return left-- % 3 === 0 ? "before" : "after";
  };
  await provoke(scene, "keyed", () => left === 0).finally(() => (postgres.onCommit = undefined));
  return { hit: "4 before Postgres heard it, 8 after" };
}

function provider(tenant: TenantName, does: string, ways: MailFault[]): Fault {
  return {
    name: `the ${tenant} provider ${does}`,
    target: tenant,
    tenant,
    async strike(scene) {
      const { providers, signal } = scene.rig;
      const { faults } = providers[tenant];
      const hits = 2 * ways.length;
      let done = 0;
      faults.hook = () => (done < hits ? ways[done++ % ways.length] : undefined);
      await provoke(scene, tenant, () => done === hits);
      async function heal(): Promise<void> {
        // A stalled request goes on only after its caller has given up on it.
        if (faults.stalled > 0) await sleep(MAILER_TIMEOUT_MS + 500, undefined, { signal });
        faults.clear();
      }
      return { hit: `${hits} requests`, heal };
    },
  };
}

async function poison({ traffic }: Scene): Promise<Blow> {
  for (const story of POISONED) traffic.begin(story);
  return { hit: `${POISONED.length} orders` };
}

/** Places orders until the fault has found something to hit, so that none passes unfelt. */
function provoke({ rig, traffic }: Scene, tenant: TenantName, hasHit: () => boolean): Promise<void> {
  let polls = 0;
  const hasLanded = (): boolean => {
    if (polls++ % 10 === 0) traffic.begin(story("paid", tenant === "keyless" && tenant));
    return hasHit();
  };
  return waitUntil("the fault hits something", rig.signal, hasLanded, 5);
}
